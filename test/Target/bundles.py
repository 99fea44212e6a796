# REQUIRES: slow
# RUN: %pytest %s
"""What --rlx-compile writes."""

import re
import subprocess

import pytest
from cases import named
from harness import EXAMPLES, refusal, run, saved
from mixers import conv, index_select, lightning, ssm
from products import AMD, compile_bundle, linear, matmul, module


@pytest.mark.parametrize(
    "function",
    named(
        {
            "nvfp4-gemv": linear(8, 4096, 4096, "nvfp4<group = 16>"),
            "int4-gemm": linear(4096, 4096, 4096, "int4<group = 128>"),
            "ragged-matmul": matmul(99, 99, 99),
            "whole-model": EXAMPLES / "qwen3-30b-a3b",
        }
    ),
)
@pytest.mark.parametrize("arch", AMD)
def test_amd_code_object_is_linked_and_spills_nothing(arch, function):
    folder, bundle = compile_bundle(arch, function)
    assert bundle["kernels"]
    for kernel in bundle["kernels"]:
        path = folder / kernel["file"]
        assert subprocess.check_output(["llvm-nm", "-u", path]) == b""
        notes = subprocess.check_output(["llvm-readelf", "-h", "--notes", path], text=True)
        assert "DYN" in notes and f"--{arch}" in notes and kernel["name"] + ".kd" in notes
        assert re.search(r"vgpr_spill_count: +0", notes), (arch, kernel)


def test_launch_lists_its_buffers_flops_and_bytes():
    folder, bundle = compile_bundle("h100-sxm", linear("?", 256, 64, "int4<group = 128>", result="bf16"), "rows=3")
    (launch,) = bundle["launches"]
    assert (bundle["arch"], bundle["rows"], launch["flops"]) == ("sm_90", 3, 2 * 3 * 256 * 64)
    assert [(bundle["buffers"][i]["name"], bundle["buffers"][i]["bytes"]) for i in launch["arguments"][:4]] == [
        ("arg0", 3 * 256 * 2),
        ("w", 64 * 256 // 2),
        ("w.scales", 64 * 2 * 2),
        ("arg1", 64 * 2),
    ]
    assert bundle["results"] == launch["arguments"][4:] and launch["bytes"] == sum(
        b["bytes"] for b in bundle["buffers"]
    )
    assert f".entry {launch['kernel']}(" in (folder / bundle["kernels"][0]["file"]).read_text()


TWICE = """(%x: tensor<64x64xf16>, %w: tensor<64x64xf16>) -> tensor<64x64xf16> {
  %0 = rlx.linear %x, %w : (tensor<64x64xf16>, tensor<64x64xf16>) -> tensor<64x64xf16> loc("first")
  %1 = rlx.linear %0, %w : (tensor<64x64xf16>, tensor<64x64xf16>) -> tensor<64x64xf16> loc("second")
  return %1 : tensor<64x64xf16> }"""


def test_equal_launches_share_a_kernel():
    folder, bundle = compile_bundle("metal-m2", TWICE)
    assert len(bundle["kernels"]) == 1 and [launch["sites"] for launch in bundle["launches"]] == [["first"], ["second"]]
    assert "simdgroup_multiply_accumulate" in (folder / bundle["kernels"][0]["file"]).read_text()


def test_compiling_again_gives_the_same_bytes():
    folder, _ = compile_bundle("metal-m2", TWICE)
    again, _ = compile_bundle("metal-m2", TWICE)
    assert all(path.read_bytes() == (again / path.name).read_bytes() for path in folder.iterdir())


def test_library_call_has_no_file():
    folder, bundle = compile_bundle("metal-m4", matmul(512, 512, 512, start=0.0), "library-calls")
    assert [(k["variant"], k["file"]) for k in bundle["kernels"]] == [("metal_sgemm:mps", None)]
    assert {path.name for path in folder.iterdir()} == {"bundle.json", "metadata.json"}


TILE = "matmul_tiled:32x32x16_t4x4_b8x8"
CACHE = saved(f"sm_90\tmatmul\t6.6.6\t{TILE}\n")


def test_tuning_cache_chooses_the_kernel():
    _, bundle = compile_bundle("sm_90", matmul(64, 64, 64), f"cache={CACHE}")
    assert (bundle["kernels"][0]["variant"], bundle["launches"][0]["block"]) == (TILE, [64, 1, 1])


def test_recorded_route_holds_only_for_its_architecture():
    recorded = run(module(matmul(64, 64, 64)), f"--rlx-dispatch=cache={CACHE}").stdout
    assert f'#rlx.route<arch = "sm_90", bucket = "6.6.6", choice = "{TILE}", origin = "cache">' in recorded
    function = recorded[recorded.index("(") : recorded.rindex("}")]
    assert compile_bundle("sm_90", function)[1]["kernels"][0]["variant"] == TILE
    assert compile_bundle("sm_80", function)[1]["kernels"][0]["variant"] != TILE


@pytest.mark.parametrize(
    "model, options, message",
    named(
        {
            "long-convolution": (module(conv(8, 33)), "output={target}", "has kernel_size = 33; the limit is 32"),
            "long-key": (module(lightning(1, 1025)), "output={target}", "has head_dim = 1025; the limit is 1024"),
            "long-state": (module(ssm(1, 1, 1025)), "output={target}", "has state_size = 1025; the limit is 1024"),
            "many-keys": (module(index_select(1, 8, 4097)), "output={target}", "has top_k = 4097; the limit is 4096"),
            "cache-format": (
                EXAMPLES / "llama-3.1-8b",
                "output={target} kv-dtype=int3/g32",
                "no kernel takes a KV cache of int3/g32",
            ),
            "weight-format": (
                module(linear(1, 256, 8, "tq2_0")),
                "output={target}",
                "RLX knows only the size of a tq2_0 block",
            ),
            "grid-size": (
                module(linear(2**24, 8, 8)),
                "output={target} device=sm_80",
                "blocks; the limit is 2147483647x65535",
            ),
            "other-rows": (
                module(matmul(9, 20, 7).replace("9x7", "?x7")),
                "output={target} rows=5",
                "has 9 tokens in this run",
            ),
            "dynamic-k": (module(matmul(9, "?", 7)), "output={target}", "only m is dynamic"),
            "no-output": (module(linear(1, 8, 8)), "", "give the folder"),
            "unwritable": (module(linear(1, 8, 8)), "output={cache}/bundle", "cannot write"),
            "unknown-variant": (
                module(linear(1, 8, 8)),
                "output={target} variant=fastest",
                "unknown variant 'fastest'",
            ),
        }
    ),
)
def test_refusal_writes_nothing(tmp_path, model, options, message):
    target = tmp_path / "bundle"
    assert message in refusal(model, f"--rlx-compile={options.format(target=target, cache=CACHE)}")
    assert not target.exists()
