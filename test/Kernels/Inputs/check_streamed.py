"""The kernels that load straight into fragments, and FP8 on the matrix unit. RLX_ARCH names the chip."""

import os

import pytest
from layers import FEATURES, attention, experts, gated, projections
from products import QUANTIZED, ROUNDED, SCALED_FP8, check_variant, emulate, linear

ARCH = os.environ["RLX_ARCH"]
IS_RDNA = ARCH == "gfx1100"


def check(variant, functions, *options, tolerance=1e-5):
    return check_variant(ARCH, variant, functions, *options, tolerance=tolerance)


@pytest.mark.parametrize("variant", ("t1_d4_w8", "t2_d2_w2", "t4_d1_w4"))
def test_stream_of_plain_formats(variant):
    functions = [linear(8, 1024, 64), linear(13, 96, 37, "f16", "f16"), linear(1, 32, 1), linear(16, 640, 70)]
    check(f"matmul_stream:{variant}", functions)


# Each of these is decoded exactly, or has its scales applied to sums.
EXACT = ["fp8<tensor>", "fp8e5m2<channel>", "fp8<block = 16x128>", "mxfp8<group = 32>", "int8<group = 64>"]
EXACT += ["int4<group = 128>", "int4<group = 256, zero = packed>", "int2<channel>", "nvfp4<group = 16>"]
EXACT += ["mxfp4<group = 32>"]


@pytest.mark.parametrize("half", ("bf16", "f16"))
def test_stream_decodes_exactly(half):
    check("matmul_stream:t1_d2_w2", [linear(1 + 3 * i % 16, 768, 21, own, half) for i, own in enumerate(EXACT)])


@pytest.mark.parametrize("half", ("bf16", "f16"))
def test_stream_rounds_weights_with_small_groups(half):
    weights = [own for own in QUANTIZED if "zero" in own] + ["int2<group = 16>", "fp8<group = 16>"]
    check("matmul_stream:t2_d1_w2", [linear(9, 256, 40, own, half) for own in weights], tolerance=ROUNDED)


def test_stream_of_quantized_activations():
    functions = [linear(3 + 6 * i, 512, 40, *formats) for i, formats in enumerate(SCALED_FP8)]
    check("matmul_stream:t2_d4_w2", functions, tolerance=ROUNDED if IS_RDNA else 1e-5)
    check("matmul_stream:t1_d1_w2", [linear(5, 256, 9, "nvfp4<group = 16>", "nvfp4<group = 16>")], tolerance=ROUNDED)


def test_stream_splits_k():
    assert check("matmul_stream:t1_d2_w2", [linear(2, 4096, 20, "int4<group = 128>"), linear(9, 1024, 9)]) == [2, 2]


@pytest.mark.parametrize("options", ("--rows=3", "--rows=3 --max-rows=11"))
def test_stream_runs_the_ops_around_it(options):
    regions = [projections(64, 4, 2, 32, "bf16", normed) for normed in (False, True)]
    regions += [projections(64, 4, 2, 32, "bf16", parameters=True), gated(128, 72, "int4<group = 128>")]
    launches = check("matmul_stream:t1_d1_w2", regions, "--context=20", "--fuse", *options.split(), tolerance=3e-2)
    assert launches == [1, 1, 1, 1]


@pytest.mark.parametrize("count", (1, 13))
def test_stream_of_experts(count):
    layers = [experts(6, 3, 128, 128, "bf16", weight) for weight in ("bf16", "nvfp4<group = 16>")]
    for launches in emulate(ARCH, layers, f"--rows={count}", "--fuse", tolerance=4e-2):
        assert sum(launch["kernel"].startswith("stream_experts") for launch in launches) == 2


@pytest.mark.skipif(IS_RDNA, reason="RDNA 3 has no matrix unit for FP8")
@pytest.mark.parametrize("variant", ("64x64x128_w2x2_s2", "32x128x64_w1x4_s3"))
def test_fp8_on_the_matrix_unit(variant):
    functions = [linear(m, 384, n, *formats) for formats in SCALED_FP8 for m, n in [(64, 128), (70, 45)]]
    functions += [linear(17, 80, 24, *SCALED_FP8[0]), linear(20, 1024, 16, *SCALED_FP8[2])]
    assert check(f"matmul_mma8:{variant}", functions)[-2:] == [1, 2]


ATTENTIONS = [
    attention(8, 2, 128, "bf16"),
    attention(12, 1, 64, "f16", value_dim=128, options=FEATURES, sinks=True),
    attention(34, 1, 128, "bf16", kv="fp8", value_dim=64, options="chunk = 24"),
    attention(2, 2, 64, "f16", kv="fp8e5m2"),
]
needs_decode = pytest.mark.skipif(IS_RDNA, reason="attention_mma needs mma.sync or MFMA")


@needs_decode
@pytest.mark.parametrize(
    "options",
    (
        "--rows=2 --context=128",
        "--rows=4 --queries=2 --context=77",
        "--rows=5 --max-rows=9 --context=99 --page-tokens=5",
    ),
)
def test_decode_attention_with_each_feature(options):
    assert check("attention_mma", ATTENTIONS, *options.split(), tolerance=2e-2) == [1] * len(ATTENTIONS)


@needs_decode
@pytest.mark.parametrize("options", ("--rows=1", "--rows=6 --max-rows=8 --page-tokens=64"))
def test_decode_attention_splits_a_long_context(options):
    functions = [ATTENTIONS[0], attention(4, 1, 64, "bf16", options="window = 300", sinks=True)]
    assert check("attention_mma", functions, "--context=900", *options.split(), tolerance=2e-2) == [2, 2]
