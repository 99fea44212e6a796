"""Every variant against the CPU reference, on aligned, ragged and one-row shapes. RLX_ARCH names the chip."""

import os

import pytest
from products import QUANTIZED, ROUNDED, TILES, check_variant, linear, matmul

DEVICE = os.environ["RLX_ARCH"]
IS_METAL = DEVICE.startswith("metal")
SMALL = "matmul_mma:64x64x32_w2x2_s2" if IS_METAL else "matmul_mma:64x64x32_w2x2_s4"
ALIGNED, RAGGED, ONE_ROW = matmul(128, 64, 128), matmul(67, 37, 45, start=0.0), linear(1, 50, 21, "f32", "f32")


def check(variant, functions, *options, tolerance=1e-5):
    return check_variant(DEVICE, variant, functions, *options, tolerance=tolerance)


def test_gemv_of_each_quantized_format():
    check("matmul_gemv:r4_w4", [linear(1 + i % 3, 384, 37, weight) for i, weight in enumerate(QUANTIZED)])


def test_gemv_of_each_plain_format():
    check("matmul_gemv:r2_w4", [linear(8, 520, 16), linear(1, 77, 5, "f16", "f16"), linear(3, 130, 9, "f32", "f32")])


def test_gemv_of_odd_channels_and_groups():
    check("matmul_gemv:r1_w1", [linear(2, 50, 3, "int4<channel>"), linear(1, 96, 3, "int2<group = 12>", "f32")])


def test_gemv_of_fp8_activations_and_mxfp8():
    check(
        "matmul_gemv:r2_w2",
        [linear(2, 256, 8, "fp8e5m2<tensor>", "fp8<group = 128>"), linear(1, 64, 4, "mxfp8<group = 32>")],
    )


def test_gemv_of_a_linalg_matmul():
    check("matmul_gemv:r2_w2", [matmul(1, 64, 64), matmul(5, 45, 19, start=0.0), matmul(8, 40, 72, "bf16", start=1.5)])


def test_gemv_splits_k():
    split = [linear(1, 4096, 20, "nvfp4<group = 16>"), linear(2, 4096, 9, "mxfp4<group = 32>"), matmul(1, 1024, 8)]
    assert check("matmul_gemv:r4_w2", split) == [2, 2, 2]


def test_gemv_rounds_its_result():
    check("matmul_gemv:r2_w4", [linear(2, 64, 8, result=result) for result in ("bf16", "f16")], tolerance=4e-3)


def test_matrix_unit_of_plain_formats():
    check(SMALL, [linear(64, 192, 64), linear(70, 200, 90, "f16", "f16"), linear(1, 33, 5), matmul(40, 70, 72, "f16")])


def test_matrix_unit_of_each_quantized_format():
    check(SMALL, [linear(20, 128, 70, weight) for weight in QUANTIZED], tolerance=ROUNDED)


def test_matrix_unit_of_fp8_activations_and_channels():
    check(
        SMALL,
        [linear(9, 128, 16, "fp8<block = 8x64>", "fp8<group = 64>"), linear(9, 50, 9, "int4<channel>", "f16")],
        tolerance=ROUNDED,
    )


def test_matrix_unit_splits_k():
    assert check("matmul_mma:16x128x32_w1x4_s2", [linear(16, 1024, 128), linear(1, 40, 130)]) == [2, 1]


def test_matrix_unit_with_a_deep_tile():
    check("matmul_mma:32x32x64_w2x1_s3", [linear(33, 264, 40)])


def test_matrix_unit_with_the_largest_tile():
    large = {"gfx9": "128x128x32_w2x2_s2", "meta": "128x128x32_w2x4_s2"}.get(DEVICE[:4], "128x128x32_w2x4_s3")
    check(f"matmul_mma:{large}", [linear(128, 128, 128), linear(130, 72, 129)])


def test_tiled_kernel_of_other_formats_than_f32():
    check("matmul_tiled:64x64x16_t4x4_b16x16", [linear(20, 96, 70, "int4<group = 32>", "f32"), linear(9, 21, 9, "f16")])


if IS_METAL:

    @pytest.mark.parametrize("name", ("simd4x4", "simd64", "simd"))
    def test_sgemm_of_aligned_shapes(name):
        check(f"metal_sgemm:{name}", [ALIGNED, linear(64, 96, 64, "f32", "f32")])

    def test_sgemm_splits_k():
        assert check("metal_sgemm:simd64_splitk", [ALIGNED]) == [2]

    def test_tiled_sgemm():
        check("metal_sgemm:tiled", [ALIGNED, RAGGED])

    @pytest.mark.parametrize("name", ("simd_padded", "naive", "mps"))
    def test_sgemm_of_any_shape(name):
        check(f"metal_sgemm:{name}", [ALIGNED, RAGGED, ONE_ROW], "--library-calls")
else:

    @pytest.mark.parametrize("tile", TILES)
    def test_tiled_kernel(tile):
        check(f"matmul_tiled:{tile}", [ALIGNED, RAGGED, ONE_ROW])

    def test_wmma():
        check("matmul_wmma", [ALIGNED, RAGGED, ONE_ROW], tolerance=2e-3)
