# REQUIRES: slow
# RUN: %pytest %s
"""Candidates are the fused regions and the experts of a model, and all their results are checked."""

import functools
import json
import shutil

import pytest
from cases import named
from layers import experts, function, projections, rows
from mock_cuda import drive, script
from products import compile_bundle
from tuning import compile_candidates, editing, keep_candidates, new_cache, script_first_result, shapes

ROUTER = function(
    {"x": rows(64, "bf16"), "w": "tensor<16x64xbf16>"},
    f"%y = rlx.linear %x, %w -> {rows(16)}",
    f"%out0, %out1 = rlx.top_k softmax %y -> {rows(2)}; {rows(2, 'i32')}",
)
QUANTIZER = function(
    {"x": rows(64, "bf16"), "w": "tensor<128x64xbf16>"},
    f"%y = rlx.linear %x, %w -> {rows(128, 'bf16')}",
    "%out = rlx.quantize %y -> !rlx.quantized<?x128, mxfp4<group = 32>>",
)
REGIONS = {
    "projections": projections(64, 2, 1, 32, "bf16"),
    "router": ROUTER,
    "quantizer": QUANTIZER,
    "experts": experts(4, 2, 64, 32, "bf16"),
}
STEP = "rows=2"


@functools.cache
def compiled(name):
    """The folder, the plan, and the one challenger that the last case keeps."""
    folder, plan = compile_candidates("h100-sxm", REGIONS[name], f"keep-ir=true {STEP}")
    [challenger] = keep_candidates(folder, plan, 1)
    return folder, plan, challenger


def copied(name, tmp_path):
    folder, plan, challenger = compiled(name)
    return shutil.copytree(folder, tmp_path / "bundle"), plan, challenger


def emulate(folder, plan):
    for shape in shapes(plan):
        for variant, path in shape["candidates"].items():
            script(folder / path, emulated=True, us=[2 if variant == shape["default"] else 3])


def divert(bundle, index, **changes):
    """Has the kernels take another buffer in the place of this one."""
    bundle["buffers"].append(bundle["buffers"][index] | {"name": "other"} | changes)
    for launch in bundle["launches"]:
        launch["arguments"] = [len(bundle["buffers"]) - 1 if it == index else it for it in launch["arguments"]]


def find_wrong(folder):
    done = drive("rlx-tune", folder, "--dry-run", name="H100")
    wrong = [line.split()[1] for line in done.stdout.splitlines() if "wrong output" in line]
    assert done.returncode == bool(wrong) and "warning" not in done.stderr, done.stderr
    assert "default-held" in done.stdout
    return wrong


@pytest.mark.parametrize("name", ["projections", "router"])
def test_default_candidate_has_the_kernels_of_the_model(name):
    folder, plan, _ = compiled(name)
    shape = shapes(plan)[0]
    model, candidate = (folder / path / "bundle.json" for path in ("", shape["candidates"][shape["default"]]))
    model, candidate = (
        [kernel["name"] for kernel in json.loads(it.read_text())["kernels"]] for it in (model, candidate)
    )
    assert model == candidate


def test_region_is_held_out_with_its_ops():
    [case] = compiled("projections")[1]["cases"]
    deciding = [shape for shape in case["shapes"] if not shape.get("only_evidence")]
    assert [shape["name"] for shape in deciding] == ["2x64x64+32+32", "3x112x64+32+32"]
    assert all({"rlx.norm", "rlx.rope", "rlx.cache_write"} <= set(shape["fused"]) for shape in deciding)


@pytest.mark.parametrize("name", REGIONS)
def test_variants_of_a_region_agree(name, tmp_path):
    folder, plan, _ = copied(name, tmp_path)
    emulate(folder, plan)
    assert find_wrong(folder) == []


@pytest.mark.parametrize(
    "name, result",
    named(
        {
            "queries": ("projections", 1),
            "cached-values": ("projections", 3),
            "chosen-experts": ("router", 1),
            "codes": ("quantizer", 0),
            "scales": ("quantizer", 1),
        }
    ),
)
def test_result_that_is_not_written_is_found(name, result, tmp_path):
    folder, plan, challenger = copied(name, tmp_path)
    emulate(folder, plan)
    with editing(folder / shapes(plan)[0]["candidates"][challenger]) as bundle:
        divert(bundle, bundle["results"][result])
    assert find_wrong(folder) == [challenger]


def test_tokens_are_routed_to_several_experts(tmp_path):
    folder, plan, challenger = copied("experts", tmp_path)
    emulate(folder, plan)
    shape = plan["cases"][-1]["shapes"][0]
    [(ids, limit)] = shape["index_limits"].items()
    assert limit == 4
    # A rank is filled with zeros, so this candidate takes the first expert for every token.
    with editing(folder / shape["candidates"][challenger]) as bundle:
        divert(bundle, [buffer["name"] for buffer in bundle["buffers"]].index(ids), name="expert_rank")
    assert find_wrong(folder) == [challenger]


@pytest.mark.parametrize(
    "name, op, times", [("projections", "matmul_bf16_bf16", [3, 3]), ("experts", "experts_bf16_bf16", [1, 3])]
)
def test_winner_is_chosen_fused_and_evidence_is_timed_alone(name, op, times, tmp_path):
    folder, plan, challenger = copied(name, tmp_path)
    assert {case["op"] for case in plan["cases"]} == {op}
    for shape in shapes(plan):
        for variant, path in shape["candidates"].items():
            us = 2 if variant != challenger else 3 if shape.get("only_evidence") else 1
            script_first_result(folder / path, us=[us])
    cache = new_cache()
    assert drive("rlx-tune", folder, f"--cache={cache}", name="H100").returncode == 0
    _, bundle = compile_bundle("h100-sxm", REGIONS[name], f"{STEP} cache={cache}")
    assert {kernel["variant"] for kernel in bundle["kernels"]} - {None} == {challenger}

    measured = json.loads((folder / "evidence.json").read_text())["measurements"]
    assert sorted(round(it["measured_us"]) for it in measured) == times
