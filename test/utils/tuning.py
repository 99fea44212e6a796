"""Compiles bundles with candidates, and reads what rlx-tune leaves."""

import contextlib
import json

from harness import saved, validate
from mock_cuda import script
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


def shapes(plan):
    return [shape for case in plan["cases"] for shape in case["shapes"]]


def keep_candidates(folder, plan, count):
    """Leaves each case the default, the reference and `count` others, which it returns for the last case."""
    for case in plan["cases"]:
        fixed = {shape[role] for shape in case["shapes"] for role in ("default", "reference")}
        everywhere = set.intersection(*(set(shape["candidates"]) for shape in case["shapes"]))
        others = sorted(everywhere - fixed)[:count]
        for shape in case["shapes"]:
            wanted = {shape["default"], shape["reference"], *others}
            shape["candidates"] = {name: path for name, path in shape["candidates"].items() if name in wanted}
    (folder / "tuning.json").write_text(json.dumps(plan))
    return others


@contextlib.contextmanager
def editing(folder):
    """The bundle in `folder`, which is then written back."""
    bundle = json.loads((folder / "bundle.json").read_text())
    yield bundle
    (folder / "bundle.json").write_text(json.dumps(bundle))


def script_first_result(folder, **keywords):
    """As `script`, for a candidate that may have more results than the one that a script fills."""
    with editing(folder) as bundle:
        del bundle["results"][1:]
    script(folder, **keywords)
