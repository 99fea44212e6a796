# RUN: %pytest %s
"""rlx-tune refuses a damaged plan or candidate, and a cache that it has nowhere to save."""

import json
import os
import shutil
import subprocess

import pytest
from cases import named
from frozen import FROZEN, timings
from harness import saved
from mock_cuda import drive, script

PLAN = (FROZEN / "bundle/tuning.json").read_text()
SAMPLES = f"--timings={saved(timings(json.loads(PLAN)), 'samples.csv')}"


def refusal(*arguments, **options):
    done = subprocess.run(["rlx-tune", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 1 and done.stderr.count("error: ") == 1, done.stderr
    return done.stderr


def edited(text, path, value):
    """The JSON with `value` at a path such as `cases.0.op`."""
    parent = root = json.loads(text)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        parent = parent[step]
    parent[last] = value
    return json.dumps(root)


SHAPE = "cases.0.shapes.0"
PLANS = {
    "blank-in-a-name": ("chip", "sm 90", "chip: expected a name without blanks"),
    "unknown-op": ("cases.0.op", "conv", "cases[0].op: expected an op of the tuning cache"),
    "short-bucket": ("cases.0.bucket", [1, 2], "cases[0].bucket: expected three numbers"),
    "no-shapes": ("cases.0.shapes", [], "cases[0].shapes: expected at least one shape"),
    "no-parameters": (f"{SHAPE}.params", None, "shapes[0].params: expected the op's kernel parameters"),
    "unlisted-default": (f"{SHAPE}.default", "matmul_wmma", "shapes[0].default: expected one of the candidates"),
    "variant-of-another-op": (f"{SHAPE}.candidates.attention_warp", "a", "this variant is for another op"),
}


@pytest.mark.parametrize("path, value, words", named(PLANS))
def test_damaged_plan_is_refused(path, value, words):
    error = refusal(saved(edited(PLAN, path, value), "tuning.json").parent, "--dry-run", SAMPLES)
    assert "tuning.json:1:" in error and words in error, error


def test_folder_without_a_plan_is_refused(tmp_path):
    assert "not a folder with a tuning.json; make one with --rlx-compile" in refusal(tmp_path, SAMPLES)


@pytest.fixture
def folder():
    return saved(PLAN, "tuning.json").parent


def test_cache_must_be_named_without_a_home(folder):
    homeless = os.environ | dict.fromkeys(["RLX_GPU_TUNING_CACHE", "XDG_CACHE_HOME", "HOME"], "")
    assert "no home folder; give --cache" in refusal(folder, SAMPLES, env=homeless)


def test_cache_below_a_file_cannot_be_saved(folder):
    assert "cannot save: Not a directory" in refusal(folder, SAMPLES, f"--cache={folder}/tuning.json/tuning.tsv")


CANDIDATES = {
    "flat-grid": ("launches.0.grid", [1], "launches[0].grid: expected three integers"),
    "ragged-sequences": ("sequences", 2, "sequences: expected a divisor of 'rows'"),
    "no-result": ("results", [], "a candidate must have a result"),
    "larger-input": ("buffers.0.bytes", 8192, "the candidates differ in the size of arg0"),
    "unknown-result": ("buffers.2.type", "f128", "cannot compare results of type f128"),
    "integer-input": (
        "buffers.0",
        {"name": "ids", "kind": "input", "type": "i32", "shape": [1], "bytes": 4},
        "cannot make data for ids, of type i32",
    ),
}


@pytest.mark.parametrize("path, value, words", named(CANDIDATES))
def test_damaged_candidate_is_refused(folder, path, value, words):
    plan = json.loads(PLAN)
    shape = plan["cases"][0]["shapes"][0]
    for candidate in shape["candidates"].values():
        script(shutil.copytree(FROZEN / "bundle", folder / candidate))
    bundle = folder / shape["candidates"][shape["default"]] / "bundle.json"
    bundle.write_text(edited(bundle.read_text(), path, value))
    done = drive("rlx-tune", folder, "--dry-run")
    assert done.returncode == 1 and words in done.stderr, done.stderr
