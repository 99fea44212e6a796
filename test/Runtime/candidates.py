# REQUIRES: slow
# RUN: %pytest %s
"""On the tuner's own data, each candidate agrees with the reference kernel, and a broken one does not."""

import json

import pytest
from cases import named
from mixers import gated_delta, mla
from mock_cuda import drive, script
from products import linear, matmul
from tuning import compile_candidates

SMALL = ["matmul_gemv:r1_w1", "matmul_mma:16x64x32_w1x2_s6"]


def check(function, options="", variants=SMALL, breaks=None):
    """Emulates the default, the reference and `variants` on every shape."""
    folder, plan = compile_candidates("h100-sxm", function, f"keep-ir=true {options}")
    [case] = plan["cases"]
    for shape in case["shapes"]:
        wanted = {shape["default"], shape["reference"], *variants}
        shape["candidates"] = {name: path for name, path in shape["candidates"].items() if name in wanted}
        for name, path in shape["candidates"].items():
            bundle = json.loads((folder / path / "bundle.json").read_text())
            assert name in {kernel["variant"] for kernel in bundle["kernels"]}
            script(folder / path, emulated=True, us=[1 if name == variants[0] else 2])
            if breaks and name == variants[0]:
                breaks(bundle)
                (folder / path / "bundle.json").write_text(json.dumps(bundle))
    (folder / "tuning.json").write_text(json.dumps(plan))
    done = drive("rlx-tune", folder, "--dry-run")
    assert done.returncode == bool(breaks), (function, done.stdout, done.stderr)
    assert ("wrong output" if breaks else f"installed {variants[0]}: holdouts=") in done.stdout, done.stdout
    return case


def drop_a_block(bundle):
    bundle["launches"][0]["grid"][0] -= 1


@pytest.mark.parametrize(
    "function",
    named(
        {
            "int4": linear(2, 256, 32, "int4<group = 32, zero = packed>", result="bf16"),
            "nvfp4": linear(2, 256, 32, "nvfp4<group = 16>", "fp8<token>", result="f16", bias=False),
            "mxfp4": linear(2, 256, 32, "mxfp4<group = 32>", bias=False),
            "q5_1": linear(1, 256, 32, "q5_1", result="f16"),
        }
    ),
)
def test_candidates_of_a_quantized_product_agree(function):
    check(function)


def test_matmul_is_held_out_at_another_shape():
    case = check(matmul(2, 64, 32, start=0.0))
    assert [shape["name"] for shape in case["shapes"]] == ["2x64x32", "3x112x48"]


ATTENTION = """(%q: tensor<?x128xbf16>, %kv: {0}, %batch: !rlx.batch) -> tensor<?x128xbf16> {{
  %0 = rlx.attention %q, %kv, %batch : (tensor<?x128xbf16>, {0}, !rlx.batch) -> tensor<?x128xbf16>
  return %0 : tensor<?x128xbf16>
}}"""


@pytest.mark.parametrize(
    "element, options, names",
    named(
        {
            "decode": ("bf16", "rows=2 context=40", ["4x1@40", "4x1@21", "4x1@80"]),
            "prefill": ("fp8", "modes=prefill prefill-rows=16", ["2x16@16", "2x20@20", "2x28@28"]),
        }
    ),
)
def test_attention_is_held_out_at_other_lengths(element, options, names):
    function = ATTENTION.format(f"!rlx.kv_cache<heads = 1, dim = 64, {element}>")
    case = check(function, options, ["attention_row", "attention_wmma"])
    assert [shape["name"] for shape in case["shapes"]] == names


@pytest.mark.parametrize(
    "function, options, op, variants",
    named(
        {
            "scan": (
                gated_delta(2, 1, 16, 16, "f16"),
                "modes=prefill prefill-rows=16",
                "gated_delta",
                ["scan_chunked:c16_w4"],
            ),
            "latent": (mla(2, 32, 16, 16, 16, "f16"), "rows=2 context=40", "latent_attention", ["latent_mma:h32_k16"]),
        }
    ),
)
def test_recurrences_and_latent_attention_are_tuned(function, options, op, variants):
    case = check(function, options, variants)
    assert case["op"] == op and len(case["shapes"]) == 3


def test_broken_candidate_is_found():
    check(linear(2, 256, 32), breaks=drop_a_block)
