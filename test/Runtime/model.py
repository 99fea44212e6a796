# RUN: %pytest %s
"""A whole decoder is tuned, and then compiles to the winners and has evidence."""

import json
import os
from pathlib import Path

import pytest
from harness import SCRATCH, TINY, checkpoint, run, sites, validate, venn
from mock_cuda import drive
from tuning import new_cache, rows, script_first_result

MODEL, CACHE, FOLDER = checkpoint(TINY | {"intermediate_size": 384}), new_cache(), Path(SCRATCH.name) / "bundle"
WINNERS = {"matmul_gemv:r1_w2", "attention_row"}
SLOW = {"attn.q", "attn.k", "attn.v", "attn.o", "ffn.gate", "ffn.up", "ffn.down"}


def compile_variants(options=""):
    done = run(MODEL, "-o", os.devnull, f"--rlx-compile=rows=1 context=64 cache={CACHE} output={FOLDER} {options}")
    assert done.returncode == 0, done.stderr
    return {kernel["variant"] for kernel in json.loads((FOLDER / "bundle.json").read_text())["kernels"]} - {None}


@pytest.fixture(scope="module")
def tuned():
    """Tunes the model. Returns the variants from before, and the plan."""
    before = compile_variants("candidates=true")
    plan = validate(json.loads((FOLDER / "tuning.json").read_text()))
    for shape in (shape for case in plan["cases"] for shape in case["shapes"]):
        # Only the head is near its floor.
        fastest = shape["floor_us"] / (0.9 if shape["sites"] == ["head.lm_head"] else 0.5)
        for variant, path in shape["candidates"].items():
            us = fastest * (1 if variant in WINNERS else 2 if variant == shape["default"] else 20)
            script_first_result(FOLDER / path, us=[us])
    done = drive("rlx-tune", FOLDER, f"--cache={CACHE}", name="NVIDIA H100")
    assert done.returncode == 0, (done.stdout, done.stderr)
    return before, plan


def test_shapes_of_one_bucket_are_one_case(tuned):
    _, plan = tuned
    # The shapes of one bucket are one case, and the one that takes longest is tuned.
    [shapes] = [case["shapes"] for case in plan["cases"] if case["bucket"] == [0, 8, 8]]
    assert (shapes[0]["sites"], shapes[0]["op"]) == (["ffn.gate", "ffn.up"], "rlx.fused")
    assert {site for shape in shapes for site in shape["sites"]} == SLOW


def test_model_compiles_to_the_winners(tuned):
    before, plan = tuned
    assert not before & WINNERS
    assert len(rows(CACHE)) == len(plan["cases"])
    assert compile_variants() == WINNERS


def report(context):
    options = f"library=rlx modes=decode rows=1 context={context} cost=bound"
    found = venn(MODEL, f"{options} evidence={FOLDER / 'evidence.json'}")
    shared = {name for name, site in sites(found["runs"][0]).items() if site["class"] == "shared"}
    return shared, {site for item in found["work"] if item["kind"] == "tune" for site in item["sites"]}


def test_evidence_marks_sites_as_shared_and_slow_ones_for_tuning(tuned):
    assert report(64) == (SLOW | {"attn.attend", "head.lm_head"}, SLOW | {"attn.attend"})


def test_evidence_of_attention_holds_only_at_its_context(tuned):
    assert report(128) == (SLOW | {"head.lm_head"}, SLOW)
