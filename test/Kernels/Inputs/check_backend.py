"""Every variant against the CPU reference, on aligned, ragged and one-row shapes. Usage: check_backend.py DEVICE"""

import sys

from products import QUANTIZED, TILES, emulate, linear, matmul

DEVICE = sys.argv[1]
IS_METAL = DEVICE.startswith("metal")
# Weights and quantized activations are rounded to 16 bits on their way to a matrix unit.
ROUNDED = 1e-2


def check(variant, functions, *options, tolerance=1e-5):
    """Returns how many launches each took."""
    launches = emulate(DEVICE, functions, f"--variant={variant}", *options, tolerance=tolerance)
    assert {launch["variant"] for own in launches for launch in own} == {variant}
    return [len(own) for own in launches]


check("matmul_gemv:r4_w4", [linear(1 + i % 3, 384, 37, weight) for i, weight in enumerate(QUANTIZED)])
check("matmul_gemv:r2_w4", [linear(8, 520, 16), linear(1, 77, 5, "f16", "f16"), linear(3, 130, 9, "f32", "f32")])
check("matmul_gemv:r1_w1", [linear(2, 50, 3, "int4<channel>"), linear(1, 96, 3, "int2<group = 12>", "f32")])
check(
    "matmul_gemv:r2_w2",
    [linear(2, 256, 8, "fp8e5m2<tensor>", "fp8<group = 128>"), linear(1, 64, 4, "mxfp8<group = 32>")],
)
check("matmul_gemv:r2_w2", [matmul(1, 64, 64), matmul(5, 45, 19, start=0.0), matmul(8, 40, 72, "bf16", start=1.5)])
split = [linear(1, 4096, 20, "nvfp4<group = 16>"), linear(2, 4096, 9, "mxfp4<group = 32>"), matmul(1, 1024, 8)]
assert check("matmul_gemv:r4_w2", split) == [2, 2, 2]
check("matmul_gemv:r2_w4", [linear(2, 64, 8, result=result) for result in ("bf16", "f16")], tolerance=4e-3)

small = "matmul_mma:64x64x32_w2x2_s2" if IS_METAL else "matmul_mma:64x64x32_w2x2_s4"
check(small, [linear(64, 192, 64), linear(70, 200, 90, "f16", "f16"), linear(1, 33, 5), matmul(40, 70, 72, "f16")])
check(small, [linear(20, 128, 70, weight) for weight in QUANTIZED], tolerance=ROUNDED)
check(
    small,
    [linear(9, 128, 16, "fp8<block = 8x64>", "fp8<group = 64>"), linear(9, 50, 9, "int4<channel>", "f16")],
    tolerance=ROUNDED,
)
assert check("matmul_mma:16x128x32_w1x4_s2", [linear(16, 1024, 128), linear(1, 40, 130)]) == [2, 1]
check("matmul_mma:32x32x64_w2x1_s3", [linear(33, 264, 40)])
large = {"gfx9": "128x128x32_w2x2_s2", "meta": "128x128x32_w2x4_s2"}.get(DEVICE[:4], "128x128x32_w2x4_s3")
check(f"matmul_mma:{large}", [linear(128, 128, 128), linear(130, 72, 129)])
check("matmul_tiled:64x64x16_t4x4_b16x16", [linear(20, 96, 70, "int4<group = 32>", "f32"), linear(9, 21, 9, "f16")])

ALIGNED, RAGGED, ONE_ROW = matmul(128, 64, 128), matmul(67, 37, 45, start=0.0), linear(1, 50, 21, "f32", "f32")
if IS_METAL:
    for name in ("simd4x4", "simd64", "simd"):
        check(f"metal_sgemm:{name}", [ALIGNED, linear(64, 96, 64, "f32", "f32")])
    assert check("metal_sgemm:simd64_splitk", [ALIGNED]) == [2]
    check("metal_sgemm:tiled", [ALIGNED, RAGGED])
    for name in ("simd_padded", "naive", "mps"):
        check(f"metal_sgemm:{name}", [ALIGNED, RAGGED, ONE_ROW], "--library-calls")
else:
    for tile in TILES:
        check(f"matmul_tiled:{tile}", [ALIGNED, RAGGED, ONE_ROW])
    check("matmul_wmma", [ALIGNED, RAGGED, ONE_ROW], tolerance=2e-3)
