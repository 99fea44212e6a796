# REQUIRES: slow
# RUN: %pytest %s
"""Weights whose codes are not plain: odd widths, code books and GGUF's blocks, against the CPU reference.

Execution/formats.py holds that reference against independent decoders."""

import pytest
from layers import experts, function, rows, vector
from products import BLOCKS, PACKED, ROUNDED, emulate, linear

ALL = BLOCKS + PACKED
# One of each way to load and to decode.
SOME = ["q5_1", "q3_k", "q4_k", "iq4_xs", "int3<group = 64>", "nf4<group = 64>", "mxfp6e3m2<group = 32>"]


def get_families(launches):
    return {own[0]["kernel"].split("_")[0] for own in launches}


def test_gemv_reads_each_weight_about_once():
    launches = emulate("sm_90", [linear(1, 4096, 16, weight) for weight in ALL])
    assert get_families(launches) == {"gemv"}
    for weight, own in zip(ALL, launches, strict=True):
        [codes] = [buffer for buffer in own[0]["buffers"] if buffer["name"] == "w"]
        # Both halves of a large block need its scales, and perhaps its upper bits.
        most = {"q3_k": 1.45, "q5_k": 1.3}.get(weight, 1.15 if weight.endswith(("_k", "_xs")) else 1)
        assert codes["bytes"] <= codes["loaded_bytes"] <= most * codes["bytes"], weight


@pytest.mark.parametrize("arch", ("gfx942", "metal-m4"))
def test_gemv_on_the_other_back_ends(arch):
    # Three small blocks are aligned to only two bytes.
    functions = [linear(2, 768, 5, weight) for weight in SOME] + [linear(1, 96, 5, "q5_0")]
    assert get_families(emulate(arch, functions, "--variant=matmul_gemv:r1_w2")) == {"gemv"}


@pytest.mark.parametrize("arch, weights", (("sm_90", ALL), ("gfx942", SOME[::2]), ("metal-m4", SOME[1::2])))
def test_many_tokens_go_to_the_portable_tensor_core_kernel(arch, weights):
    assert get_families(emulate(arch, [linear(12, 512, 40, weight) for weight in weights], tolerance=ROUNDED)) == {
        "mma"
    }


def test_the_fast_families_take_ternary_weights():
    functions = [linear(count, 512, 64, "ternary<tensor>") for count in (2, 40)]
    assert get_families(emulate("sm_90", functions, tolerance=ROUNDED)) == {"stream", "wgmma"}


def embed(weight, width, *after, **others):
    return function(
        {"t": "tensor<?xi32>"} | others,
        f'%w = rlx.param "w" -> !rlx.weight<9x{width}, {weight}>',
        f"%{'y' if after else 'out'} = rlx.embed %t, %w -> {rows(width)}",
        *after,
    )


def test_runs_of_any_length():
    # A thread takes one value of a narrow row, and eight of one that it sums.
    norm = "%out = rlx.norm rms %y, %g {epsilon = 1.0e-3}"
    functions = [embed(weight, 256) for weight in ALL] + [embed(weight, 768, norm, g=vector(768)) for weight in ALL]
    emulate("sm_90", functions, "--rows=5", "--fuse", tolerance=2e-6)
    # The tuner's references take one value and four, and a row's last code may end with its last byte.
    functions = [linear(3, 8, 5, f"int{bits}<channel>") for bits in (3, 5, 6)]
    functions += [linear(3, 256, 5, weight) for weight in ("q5_0", "q2_k", "q5_k")]
    for variant in ("matmul_tiled:32x32x16_t4x4_b8x8", "metal_sgemm:naive"):
        emulate("metal-m4", functions, f"--variant={variant}")


@pytest.mark.parametrize("count", (1, 40))
def test_experts(count):
    layers = [experts(3, 2, 256, 256, "bf16", weight) for weight in ("q4_0", "int6<group = 32>")]
    emulate("sm_90", layers, f"--rows={count}", "--fuse", tolerance=4e-2)
