# REQUIRES: slow
# RUN: %pytest %s
"""The kernels of wgmma and TMA, against the CPU reference."""

import pytest
from harness import ROOT, saved
from layers import FEATURES, attention, experts, function, gated, projections, rows
from products import QUANTIZED, ROUNDED, SCALED_FP8, check_variant, emulate, linear

# With so few multiprocessors, a block goes through several tiles even of a small product.
H100 = (ROOT / "data/devices/h100-sxm.toml").read_text()
assert "multiprocessors = 132" in H100
SMALL_GPU = saved(H100.replace("multiprocessors = 132", "multiprocessors = 2"), "small.toml")


def check(variant, functions, *options, tolerance=1e-5, device=SMALL_GPU):
    return check_variant(device, variant, functions, *options, tolerance=tolerance)


@pytest.mark.parametrize("variant", ("16x64_s8_c1", "32x128_s2_c2", "64x128_s4_c1", "128x64_s3_c2", "256x128_s4_c2"))
def test_plain_formats(variant):
    check(f"matmul_wgmma:{variant}", [linear(256, 320, 512), linear(275, 200, 250, "f16", "f16"), linear(1, 8, 3)])


@pytest.mark.parametrize("variant", ("16x128_s2_c1", "64x64_s3_c1", "256x128_s4_c2"))
def test_plain_result_leaves_by_tma(variant):
    shapes = [(256, 512, "bf16"), (275, 200, "f16")]
    functions = [linear(m, 128, n, result=result, bias=False) for m, n, result in shapes]
    for [launch] in emulate(SMALL_GPU, functions, f"--variant=matmul_wgmma:{variant}", tolerance=8e-3):
        # A kernel that stored by itself would read the sums back from shared memory.
        assert launch["bank_conflicts"] == 0 and launch["buffers"][-1]["stored_bytes"] == launch["buffers"][-1]["bytes"]


@pytest.mark.parametrize("half", ("bf16", "f16"))
def test_weights_are_decoded_in_registers(half):
    weights = [*QUANTIZED, "int2<group = 16>", "fp8e5m2<channel>", "mxfp8<group = 32>", "int8<channel, zero = packed>"]
    check("matmul_wgmma:32x128_s3_c1", [linear(40, 256, 140, own, half) for own in weights], tolerance=ROUNDED)


def test_decoded_weights_in_the_largest_tile():
    functions = [linear(256, 256, 256, "int4<group = 128, scale = bf16>"), linear(270, 96, 130, "int4<channel>")]
    check("matmul_wgmma:256x128_s4_c2", functions, tolerance=ROUNDED)
    # A scale that is not of the activations' type is rounded too, before its product with the code is.
    check("matmul_wgmma:256x128_s4_c2", [linear(256, 256, 256, "int4<group = 128>")], tolerance=2 * ROUNDED)


@pytest.mark.parametrize("variant", ("16x64_s2_c1", "128x128_s5_c2"))
def test_fp8_with_each_kind_of_scale(variant):
    formats = [*SCALED_FP8, ("fp8<block = 8x256>", "fp8<token>"), ("fp8<channel>", "fp8<group = 128>")]
    functions = [linear(150, 512, 250, *own) for own in formats]
    check(f"matmul_wgmma:{variant}", [*functions, linear(128, 256, 256, *formats[2]), linear(20, 80, 24, *formats[1])])


def test_k_is_split():
    functions = [linear(20, 1024, 130), linear(20, 1024, 64, *SCALED_FP8[2])]
    assert check("matmul_wgmma:32x128_s4_c2", functions, device="sm_90") == [2, 2]


@pytest.mark.parametrize("options", ("--rows=70 --queries=35", "--rows=70 --max-rows=200"))
def test_ops_after_it_are_fused(options):
    regions = [
        gated(128, 192),
        gated(128, 192, "int4<group = 32>"),
        projections(64, 4, 2, 32, "bf16", True, parameters=True),
    ]
    for launches in emulate(
        SMALL_GPU, regions, "--fuse", "--variant=matmul_wgmma:64x128_s2_c1", *options.split(), tolerance=3e-2
    ):
        assert launches[-1]["kernel"].startswith("wgmma") and len(launches) == 2


def test_siblings_that_tma_cannot_stack_are_computed_apart():
    [launches] = emulate("sm_90", [gated(64, 20)], "--rows=40", "--fuse", tolerance=3e-2)
    assert sum(launch["kernel"].startswith("wgmma") for launch in launches) == 2


@pytest.mark.parametrize("options", ("--rows=50", "--rows=170", "--rows=21 --max-rows=700"))
def test_experts(options):
    layers = [experts(5, 2, 72, 64, "bf16"), experts(5, 2, 64, 64, "bf16", "nvfp4<group = 16>")]
    layers.append(
        function(
            {"x": "!rlx.quantized<?x256, fp8<group = 128>>", "ids": rows(2, "i32")},
            '%w = rlx.param "w" -> !rlx.weight<5x200x256, fp8<block = 128x128>>',
            "%out = rlx.expert_linear %x, %w, %ids -> tensor<?x2x200xf32>",
        )
    )
    for launches in emulate(SMALL_GPU, layers, "--fuse", *options.split(), tolerance=4e-2):
        products = [launch["kernel"] for launch in launches if "_experts_" in launch["kernel"]]
        assert products and all(name.startswith("wgmma") for name in products)


def test_unused_rows_read_no_weights():
    def count(*options):
        [[launch]] = emulate("sm_90", [linear("?", 128, 128)], "--variant=matmul_wgmma:64x128_s2_c1", *options)
        return sum(buffer["loaded_bytes"] for buffer in launch["buffers"] if buffer["name"] == "w")

    assert count("--rows=3", "--max-rows=512") == count("--rows=3") == 128 * 128 * 2


ATTENTIONS = [
    attention(2, 1, 128, "bf16"),
    attention(2, 2, 64, "f16", value_dim=128, options=FEATURES, sinks=True),
    attention(1, 1, 128, "bf16", kv="fp8", value_dim=64, options="chunk = 200"),
]


@pytest.mark.parametrize(
    "options",
    (
        "--rows=384 --queries=384",
        "--rows=280 --queries=140 --context=333 --page-tokens=5",
        "--rows=290 --max-rows=300 --context=400 --page-tokens=64",
    ),
)
def test_prefill_attention_with_each_feature(options):
    check("attention_wgmma", ATTENTIONS, *options.split(), tolerance=2e-2)


def test_prefill_attention_runs_the_ops_after_it():
    region = attention(2, 1, 128, "bf16", after=["%out = rlx.norm rms %y, %s {epsilon = 1.0e-3, group = 2}"])
    assert check("attention_wgmma", [region], "--rows=70", "--queries=70", "--fuse", tolerance=3e-2) == [1]
