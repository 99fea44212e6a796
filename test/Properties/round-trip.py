# REQUIRES: slow
# RUN: %pytest %s
"""Random models and types lose nothing on their way through text or bytecode."""

import random

import pytest
from harness import run, saved
from random_models import SEED, draw_kinds, draw_model

# It shows every property, whatever an op's own printer leaves out.
GENERIC = "--mlir-print-op-generic"


def printed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, (arguments, done.stderr)
    return done.stdout


@pytest.mark.parametrize("kind", draw_kinds())
def test_model_survives_text_and_bytecode(kind):
    model, rng = draw_model(kind)
    passes = [name for name in ["--rlx-fuse=rows=8", "--rlx-dispatch=device=m4-max"] if rng.random() < 0.5]
    if run(model, "--rlx-shard=tp=2").returncode == 0 and rng.random() < 0.5:
        passes.insert(0, "--rlx-shard=tp=2")
    expected, bytecode = printed(model, *passes, GENERIC), saved(b"", "model.mlirbc")
    printed(model, *passes, "--emit-bytecode", "-o", bytecode)
    for form in [saved(printed(model, *passes), "model.mlir"), saved(expected, "generic.mlir"), bytecode]:
        assert printed(form, GENERIC) == expected, (passes, form.name)


def draw_type(rng):
    """As the printer spells it, which leaves out what is usual."""
    group = 32 * rng.randint(1, 4)
    scaling = rng.choice(["tensor", "channel", f"group = {group}", f"block = {rng.randint(1, 200)}x{group}"])
    scale, zero = rng.choice(["", ", scale = bf16"]), rng.choice(["", ", zero = packed", ", zero = offset"])
    plain, fp8 = rng.choice(["f32", "f16", "bf16"]), rng.choice(["fp8", "fp8e5m2"])
    integer = f"int{rng.choice([2, 3, 4, 5, 6, 8])}<group = {group}{scale}{zero}>"
    weight = rng.choice([plain, f"{fp8}<{scaling}{scale}>", integer, "nvfp4<group = 16>", "mxfp4<group = 32>"])
    a, b, k = rng.randint(1, 999), rng.randint(1000, 9999), group * rng.randint(1, 99)
    values = rng.choice(["", f", value_dim = {a}"])
    return rng.choice(
        [
            f"!rlx.weight<{b}x{k}, {weight}>",
            f"!rlx.weight<{a}x{b}x{k}, {weight}>",
            f"!rlx.quantized<{rng.choice(['?', a])}x{k}, {fp8}<{rng.choice(['tensor', 'token', f'group = {group}'])}>>",
            f"!rlx.kv_cache<heads = {a}, dim = {b}{values}, {rng.choice([plain, fp8])}>",
            f"!rlx.latent_cache<dim = {b}, {plain}{rng.choice(['', ', index = true'])}>",
            f"!rlx.state<{a}x{b}, {plain}>",
        ]
    )


@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_types_survive(form):
    rng = random.Random(SEED)
    lines = [f"  func.func private @f{index}({draw_type(rng)})" for index in range(500)]
    source, bytecode = saved("\n".join(lines), "types.mlir"), saved(b"", "types.mlirbc")
    printed(source, "--emit-bytecode", "-o", bytecode)
    back = printed(source if form == "text" else bytecode)
    assert back.strip().splitlines()[1:-1] == lines
