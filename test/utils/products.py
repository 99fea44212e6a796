"""Writes matrix products in MLIR, for the tests of dispatch and kernels."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import SCRATCH, run, saved, validate

PLAIN = ("f32", "bf16", "f16")


def linear(m, k, n, weight="bf16", activation="bf16", result="f32", bias=True):
    x = f"tensor<{m}x{k}x{activation}>" if activation in PLAIN else f"!rlx.quantized<{m}x{k}, {activation}>"
    w, b, y = f"!rlx.weight<{n}x{k}, {weight}>", f"tensor<{n}xbf16>", f"tensor<{m}x{n}x{result}>"
    return f"""(%x: {x}{f", %b: {b}" * bias}) -> {y} {{
      %w = rlx.param "w" : {w}
      %y = rlx.linear %x, %w {"bias %b" * bias} : ({x}, {w}{f", {b}" * bias}) -> {y}
      return %y : {y}
    }}"""


def matmul(m, k, n, element="f32", start=None):
    """Adds to an argument, or else to the number `start`."""
    a, b, c = f"tensor<{m}x{k}x{element}>", f"tensor<{k}x{n}x{element}>", f"tensor<{m}x{n}xf32>"
    filled = f"""%start = arith.constant {start} : f32
      %empty = tensor.empty() : {c}
      %c = linalg.fill ins(%start : f32) outs(%empty : {c}) -> {c}"""
    return f"""(%a: {a}, %b: {b}{f", %c: {c}" * (start is None)}) -> {c} {{
      {filled * (start is not None)}
      %y = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %y : {c}
    }}"""


def module(*functions):
    return saved("\n".join(f"func.func @f{index}{text}" for index, text in enumerate(functions)), "products.mlir")


def emulate(device, functions, *options, tolerance=1e-5):
    """The launches of each function, which must agree with the CPU reference."""
    command = ["rlx-emulate", module(*functions), f"--device={device}", f"--tolerance={tolerance}", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    results = validate(json.loads(done.stdout))["functions"] if done.stdout else []
    assert done.returncode == 0 and not done.stderr, (device, options, done.stderr, [f["error"] for f in results])
    return [function["launches"] for function in results]


def check_variant(device, variant, functions, *options, tolerance=1e-5):
    """As `emulate`, for functions that have only this variant. Returns how many launches each took."""
    launches = emulate(device, functions, f"--variant={variant}", *options, tolerance=tolerance)
    assert {launch["variant"] for own in launches for launch in own} == {variant}
    return [len(own) for own in launches]


def compile_bundle(device, function, options=""):
    """`function` may also be the path of a model."""
    model = function if isinstance(function, Path) else module(function)
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    done = run(model, "-o", os.devnull, f"--rlx-compile=device={device} output={folder} {options}")
    assert done.returncode == 0 and not done.stderr, done.stderr
    return folder, validate(json.loads((folder / "bundle.json").read_text()))


# Weights and quantized activations are rounded to 16 bits on their way to a matrix unit.
ROUNDED = 1e-2
# A weight and an activation, with scales for the tensor, for channels and for blocks.
SCALED_FP8 = [
    ("fp8<tensor>", "fp8<tensor>"),
    ("fp8<channel>", "fp8<token>"),
    ("fp8<block = 128x128>", "fp8<group = 128>"),
]
QUANTIZED = [
    "fp8<tensor>",
    "fp8<channel>",
    "fp8<block = 16x128>",
    "int4<group = 128>",
    "int4<group = 32, zero = packed>",
    "int4<group = 64, scale = bf16, zero = offset>",
    "int8<group = 64>",
    "nvfp4<group = 16>",
    "mxfp4<group = 32>",
]
# Only the portable families decode these.
BLOCKS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]
PACKED = [
    "int3<group = 64>",
    "int5<group = 32, zero = packed>",
    "int6<group = 64, scale = bf16, zero = offset>",
    "nf4<group = 64>",
    "fp4<group = 64, scale = int8>",
    "mxfp6e2m3<group = 32>",
    "mxfp6e3m2<group = 32>",
]
TILES = [
    "32x32x16_t4x4_b8x8",
    "32x32x32_t2x2_b16x16",
    "64x64x16_t4x4_b16x16",
    "64x64x32_t4x4_b16x16",
    "128x128x8_t8x8_b16x16",
    "128x128x16_t8x8_b16x16",
    # Legal, though nobody would choose them.
    "3x12x12_t1x4_b3x3",
    "64x64x64_t2x2_b32x32",
]
NVIDIA = ["sm_80", "sm_89", "sm_90", "sm_100", "sm_120", "sm_121"]
AMD = ["gfx90a", "gfx942", "gfx950", "gfx1100"]
