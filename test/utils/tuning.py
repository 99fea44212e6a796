"""Compiles bundles with candidates, and reads what rlx-tune leaves."""

import json

from harness import saved, validate
from products import compile_bundle


def compile_candidates(device, function, options=""):
    folder, _ = compile_bundle(device, function, f"candidates=true {options}")
    return folder, validate(json.loads((folder / "tuning.json").read_text()))


def new_cache():
    return saved("", "tuning.tsv")


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]


def journal(cache):
    """Without the times."""
    return [row[1:] for row in rows(cache.with_suffix(".journal.tsv"))]
