"""Kernels for any step up to a size, against the CPU reference. RLX_ARCH names the chip."""

import os

import pytest
from cases import named
from layers import attention, cache, experts, function, projections, rows, vector
from products import emulate, linear

ARCH = os.environ["RLX_ARCH"]


def check(functions, used, most, *options, tolerance=2e-5):
    """The emulator cuts the rows that are used into sequences, and gives each a cache of a random length."""
    return emulate(ARCH, functions, f"--rows={used}", f"--max-rows={most}", *options, tolerance=tolerance)


@pytest.mark.parametrize(("variant", "page"), [("scalar", 64), ("row", 16), ("warp", 16), ("warp", 64)])
def test_attention_for_each_token(variant, page):
    functions = [attention(8, 2, 32), attention(6, 3, 80, value_dim=48, options="window = 21", sinks=True)]
    options = ["--context=150", f"--page-tokens={page}", f"--variant=attention_{variant}"]
    for launches in check(functions, 7, 12, *options):
        assert launches[0]["variant"] == f"attention_{variant}"


@pytest.mark.parametrize(("used", "page", "seed"), [(1, 16, 0), (90, 64, 1), (128, 16, 2), (33, 5, 3)])
def test_attention_on_the_matrix_unit(used, page, seed):
    functions = [attention(2, 1, 32, "bf16"), attention(2, 2, 64, "f16", options="window = 21", sinks=True)]
    options = ["--context=150", f"--page-tokens={page}", f"--seed={seed}", "--variant=attention_wmma"]
    for launches in check(functions, used, 128, *options, tolerance=2e-2):
        assert launches[0]["variant"] == "attention_wmma"


def test_a_long_context_is_split():
    [launches] = check([attention(8, 2, 128)], 2, 3, "--context=700", "--page-tokens=64")
    assert launches[-1]["kernel"].startswith("finish")


BATCH = {"b": "!rlx.batch"}
OTHERS = {
    "projections": projections(64, 4, 2, 32, normed=True),
    "experts": experts(6, 3, 64, 40),
    "cache-write": function(
        {"kv": cache(3, 16, "fp8"), "k": rows(48), "v": rows(48)} | BATCH, "%out = rlx.cache_write %kv, %k, %v, %b"
    ),
    "head": function(
        {"x": rows(64), "g": vector(64), "w": "tensor<100x64xf32>"} | BATCH,
        "%l = rlx.last_token %x, %b",
        "%h = rlx.norm rms %l, %g {epsilon = 1.0e-5}",
        f"%out = rlx.linear %h, %w -> {rows(100)}",
    ),
    "one-scale-for-all-rows": function(
        {"x": rows(256)}, "%out = rlx.quantize %x -> !rlx.quantized<?x256, fp8<tensor>>"
    ),
}


@pytest.mark.parametrize(("used", "most"), [(3, 4), (5, 40), (40, 40)])
@pytest.mark.parametrize("region", named(OTHERS))
def test_other_kernels(region, used, most):
    assert check([region], used, most, "--context=90", "--page-tokens=64", "--fuse")[0]


def count_weight_bytes(launches):
    own = [buffer for launch in launches for buffer in launch["buffers"] if buffer["name"] in {"w", "up", "down"}]
    return sum(buffer["loaded_bytes"] for buffer in own)


@pytest.mark.parametrize(
    "variant", ("matmul_mma:64x64x32_w2x2_s2", "matmul_tiled:32x32x16_t4x4_b8x8", "matmul_gemv:r2_w2")
)
def test_unused_rows_read_no_weights(variant):
    most = 8 if "gemv" in variant else 512
    [launches] = check([linear("?", 128, 128)], 3, most, f"--variant={variant}", tolerance=1e-2)
    assert launches[0]["variant"] == variant
    [exact] = emulate(ARCH, [linear("?", 128, 128)], "--rows=3", f"--variant={variant}", tolerance=1e-2)
    assert count_weight_bytes(launches) == count_weight_bytes(exact) >= 128 * 128 * 2


def test_unused_rows_read_no_experts():
    layer, options = [experts(8, 2, 64, 64, "bf16")], ["--fuse", "--variant=matmul_mma:64x64x32_w2x2_s2"]
    [launches] = check(layer, 1, 200, *options, tolerance=4e-2)
    [exact] = emulate(ARCH, layer, *options, tolerance=4e-2)
    # One token reads two experts, each of a gate, an up and a down matrix.
    assert count_weight_bytes(launches) == count_weight_bytes(exact) >= 2 * 3 * 64 * 64 * 2
