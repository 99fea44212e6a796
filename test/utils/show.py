"""Validate the JSON report on standard input, and print columns of one of its lists for FileCheck.

Usage: show.py sites|runs|flags|work|backlog|patterns|motifs|fusions KEY...
"""

import json
import sys

from harness import validate


def spell(value):
    if isinstance(value, list):
        return "[" + ", ".join(map(spell, value)) + "]"
    if isinstance(value, dict):
        return "(" + " ".join(map(spell, value.values())) + ")"
    if isinstance(value, float):
        return f"{value:.10g}"
    return value if isinstance(value, str) else json.dumps(value)


report = validate(json.load(sys.stdin))
table, *keys = sys.argv[1:]
rows = report[table] if table in report else [run | site for run in report["runs"] for site in run["sites"]]
print("begin")
for row in rows:
    print(" | ".join(spell(row[key]) for key in keys) + ";")
print("end")
