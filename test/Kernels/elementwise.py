# RUN: %pytest %s
"""The element-wise ops and reshapes of linalg become kernels, and fuse with products."""

from pathlib import Path

import pytest
from cases import named
from products import compile_bundle, emulate

ROWS = "tensor<6x40xf32>"


def function(result, body, arguments=f"%x: {ROWS}, %y: {ROWS}"):
    return f"({arguments}) -> {result} {{\n%e = tensor.empty() : {result}\n{body}\nreturn %r : {result}\n}}"


def generic(result, inputs, maps, body):
    """`inputs` maps names to types, and each of `maps` is a list of loops."""
    loops = maps[-1]
    return f"""%r = linalg.generic {{
        indexing_maps = [{", ".join(f"affine_map<({loops}) -> ({own})>" for own in maps)}],
        iterator_types = [{", ".join(['"parallel"'] * len(loops.split(",")))}]}}
        ins({", ".join(inputs)} : {", ".join(inputs.values())}) outs(%e : {result}) {{ {body} }} -> {result}"""


CUBE, HALVES = "tensor<2x3x40xf32>", "tensor<6x40xbf16>"
CASES = {
    **{
        op: function(ROWS, f"%r = linalg.{op} ins(%x, %y : {ROWS}, {ROWS}) outs(%e : {ROWS}) -> {ROWS}")
        for op in ("add", "sub", "mul", "max", "min")
    },
    **{
        op: function(ROWS, f"%r = linalg.{op} ins(%x : {ROWS}) outs(%e : {ROWS}) -> {ROWS}")
        for op in ("exp", "tanh", "abs", "negf", "erf", "square")
    },
    "bias-and-relu": function(
        ROWS,
        generic(
            ROWS,
            {"%x": ROWS, "%y": "tensor<40xf32>"},
            ["i, j", "j", "i, j"],
            """^bb0(%a: f32, %b: f32, %o: f32):
            %zero = arith.constant 0.0 : f32
            %s = arith.addf %a, %b : f32
            %up = arith.cmpf ugt, %s, %zero : f32
            %v = arith.select %up, %s, %zero : f32
            linalg.yield %v : f32""",
        ),
        f"%x: {ROWS}, %y: tensor<40xf32>",
    ),
    "rounding": function(
        HALVES,
        generic(
            HALVES,
            {"%x": ROWS},
            ["i, j", "i, j"],
            "^bb0(%a: f32, %o: bf16):\n%v = arith.truncf %a : f32 to bf16\nlinalg.yield %v : bf16",
        ),
    ),
    "product-reshaped": function(
        CUBE,
        f"""%p = linalg.matmul ins(%x, %w : {ROWS}, tensor<40x40xf32>) outs(%y : {ROWS}) -> {ROWS}
        %c = tensor.expand_shape %p [[0, 1], [2]] output_shape [2, 3, 40] : {ROWS} into {CUBE}
        %r = linalg.tanh ins(%c : {CUBE}) outs(%e : {CUBE}) -> {CUBE}""",
        f"%x: {ROWS}, %y: {ROWS}, %w: tensor<40x40xf32>",
    ),
}


@pytest.mark.parametrize("device", ("sm_90", "gfx942"))
@pytest.mark.parametrize("text", named(CASES))
def test_each_is_one_kernel(text, device):
    assert list(map(len, emulate(device, [text], "--fuse", tolerance=2e-5))) == [1]


def test_metal_has_them_too():
    assert all(emulate("metal-m4", [CASES["bias-and-relu"], CASES["product-reshaped"]], "--fuse", tolerance=2e-5))


def test_an_exported_product_and_sum_are_one_kernel():
    _, bundle = compile_bundle("sm_90", Path(__file__).parent / "Inputs/matmul-add.mlir")
    assert len(bundle["launches"]) == 1
