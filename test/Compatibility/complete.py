# RUN: %python %s
"""Each format in docs/reference/limits.md has a frozen sample, and so has each version that the code names."""

import re

from frozen import FROZEN
from harness import ROOT

SCHEMA = r"rlx\.[a-z]+/\d+"
samples = "\n".join(path.read_text(errors="replace") for path in FROZEN.rglob("*") if path.is_file())
frozen = set(re.findall(rf'schema"? ?[:=] ?"({SCHEMA})"', samples))
# How the formats without a `schema` state their version.
MARKS = {"IR": "rlx.version = {} :", "Tuning journal": "decision journal v{} ", "Tuning cache": "tuning cache v{}\n"}

table = (ROOT / "docs/reference/limits.md").read_text().split("| Format | Version | Marked by |\n|---|---|---|\n")[1]
listed = set()
for name, versions in re.findall(r"^\| (.*?) \| (.*?) \|", table, re.MULTILINE):
    listed |= (schemas := set(re.findall(SCHEMA, versions)))
    assert schemas or MARKS[name].format(versions.split(";")[0]) in samples, name
assert listed and listed <= frozen, listed - frozen

sources = [path for folder in ("include", "lib", "tools", "bench") for path in (ROOT / folder).rglob("*.*")]
named = {schema for path in sources if path.suffix != ".pyc" for schema in re.findall(SCHEMA, path.read_text())}
# These are built in, and no user can give one.
assert named - {"rlx.hints/1", "rlx.labels/1", "rlx.targets/1"} == listed, named ^ listed
