# RUN: %pytest %s
"""A variant or a row of the tuning cache that cannot be used is named, with the rule that it breaks."""

import os

import pytest
from cases import named
from harness import refusal, run, saved
from products import linear, matmul, module

F32 = matmul(64, 64, 64)
BF16 = linear(64, 64, 64)

ILLEGAL = {
    "empty-tile": ("matmul_tiled:0x0x0_t0x0_b0x0", "a size outside the range 1 to 65536"),
    "too-many-threads": ("matmul_tiled:64x64x16_t1x1_b64x64", "needs 4096 threads; the limit is 1024"),
    "uncovered-tile": ("matmul_tiled:64x64x16_t4x4_b8x8", "cover 32x32 outputs, but its tile is 64x64"),
    "ragged-k": ("matmul_tiled:64x64x18_t4x4_b16x16", "k=18 and n=64; both must be multiples of 4"),
    "ragged-loads": ("matmul_tiled:64x64x4_t4x4_b16x16", "multiples of 1024, so that each thread loads four"),
    "too-much-shared-memory": ("matmul_tiled:64x64x128_t4x4_b16x16", "needs 64 KiB of shared memory; the limit is 48"),
    "too-many-accumulators": (
        "matmul_tiled:128x128x16_t16x16_b8x8",
        "needs 256 accumulators per thread; the limit is 64",
    ),
    "too-many-registers": ("matmul_tiled:128x128x32_t4x4_b32x32", "69632 registers per block; the limit is 65536"),
    "gemv-of-three-rows": ("matmul_gemv:r3_w1", "3 weight rows and 1 warps; each must be 1, 2 or 4"),
    "mma-of-48-rows": ("matmul_mma:48x32x32_w1x1_s2", "powers of two"),
    "mma-with-short-k": ("matmul_mma:32x32x16_w1x1_s2", "k=16; it must be 32 or 64"),
    "mma-with-one-stage": ("matmul_mma:32x32x32_w1x1_s1", "2 to 8 stages, but has 1"),
    "mma-with-narrow-warps": ("matmul_mma:32x32x32_w1x2_s2", "each warp 32x16 outputs; the minimum is 16x32"),
    "mma-of-sixteen-warps": ("matmul_mma:128x128x32_w4x4_s2", "needs 16 warps; the limit is 8"),
}


@pytest.mark.parametrize("variant, words", named(ILLEGAL))
def test_illegal_variant_is_refused(variant, words):
    error = refusal(module(F32), f"--rlx-dispatch=variant={variant}")
    assert variant in error and words in error, error


def attention(dim, element="bf16"):
    x, kv = f"tensor<?x{dim}x{element}>", f"!rlx.kv_cache<heads = 1, dim = {dim}, {element}>"
    return f"""(%q: {x}, %kv: {kv}, %b: !rlx.batch) -> {x} {{
      %y = rlx.attention %q, %kv, %b : ({x}, {kv}, !rlx.batch) -> {x}
      return %y : {x}
    }}"""


UNFIT = {
    "tile-on-metal": (F32, "metal-m4", "matmul_tiled:64x64x16_t4x4_b16x16", "is not available for f32 on Metal"),
    "metal-on-cuda": (F32, "sm_90", "metal_sgemm:simd", "is only for Metal"),
    "wmma-on-metal": (F32, "metal-m4", "matmul_wmma", "is for another back end"),
    "library-call": (F32, "metal-m4", "metal_sgemm:mps", "needs the option library-calls"),
    "ragged-shape": (matmul(7, 7, 7), "metal-m4", "metal_sgemm:simd", "does not fit the shape m=7, k=7, n=7"),
    "gemv-of-64-rows": (BF16, "sm_90", "matmul_gemv:r1_w1", "at most 8 tokens, but this GEMM has 64"),
    "mma-in-f32": (F32, "sm_90", "matmul_mma:32x32x32_w1x1_s2", "one 16-bit type"),
    "mma-of-one-warp": (BF16, "sm_90", "matmul_mma:128x128x32_w1x1_s2", "needs 512 accumulators per thread"),
    "mma-with-long-k": (BF16, "sm_90", "matmul_mma:32x64x64_w1x1_s2", "stages 192 values per thread"),
    "mma-of-eight-wide-warps": (BF16, "gfx942", "matmul_mma:128x128x32_w4x2_s2", "needs 512 threads; the limit is 256"),
    "mma-of-eight-stages": (BF16, "sm_90", "matmul_mma:128x128x64_w4x2_s8", "needs 256 KiB of shared memory"),
    "tensor-cores-in-f32": (attention(64, "f32"), "sm_90", "attention_wmma", "needs 16-bit queries, but these have 32"),
    "tensor-cores-on-ragged-heads": (attention(24), "sm_90", "attention_wmma", "16 and at most 256, but it is 24"),
    "warp-on-odd-heads": (attention(33), "sm_90", "attention_warp", "among a warp's lanes, but it is 33"),
    "warp-on-huge-heads": (attention(2048), "sm_90", "attention_warp", "at most 1024, but it is 2048"),
}


@pytest.mark.parametrize("function, device, variant, words", named(UNFIT))
def test_pin_that_does_not_fit_is_passed_over_with_a_warning(function, device, variant, words):
    done = run(module(function), "-o", os.devnull, f"--rlx-dispatch=device={device} variant={variant}")
    [warning] = [line for line in done.stderr.splitlines() if "warning: " in line]
    assert done.returncode == 0 and variant in warning and words in warning, done.stderr


def read_cache(path):
    done = run(module(F32), f"--rlx-dispatch=cache={path}", env=os.environ | {"RLX_VERBOSE": "1"})
    assert done.returncode == 0, done.stderr
    return done.stderr


ROWS = {
    "three-fields": ("sm_90 matmul 1.1.1", "fewer than four tab-separated fields"),
    "flat-bucket": ("sm_90 matmul 24 matmul_wmma", "the bucket '24' is not three numbers from 0 to 255"),
    "variant-of-another-op": ("sm_90 matmul 1.1.1 attention_warp", "attention_warp is for another op"),
}


@pytest.mark.parametrize("row, words", named(ROWS))
def test_faulty_row_is_skipped(row, words):
    assert f"tuning.tsv:1: skipped line 1: {words}" in read_cache(saved(row.replace(" ", "\t"), "tuning.tsv"))


def test_newer_cache_is_ignored():
    assert "version 3, and this build reads up to 2" in read_cache(saved("# rlx gpu dispatch tuning cache v3\n"))


def test_folder_as_a_cache_is_ignored(tmp_path):
    assert "not a regular file" in read_cache(tmp_path)
