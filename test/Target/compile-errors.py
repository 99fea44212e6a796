# RUN: %pytest %s
"""What cannot be compiled is refused at the op or function that is in the way."""

import pytest
from cases import named
from harness import refusal, saved


def on(argument, op, result=None):
    """A function that has `op` on its second line, and returns its result."""
    result = result or argument
    return f"func.func @main(%x: {argument}, %b: !rlx.batch) -> {result} {{\n%y = {op}\nreturn %y : {result}\n}}"


def add(tensor):
    return on(tensor, f"rlx.add %x, %x : {tensor}")


def quantize(width, format):
    x, y = f"tensor<1x{width}xf32>", f"!rlx.quantized<1x{width}, {format}>"
    return on(x, f"rlx.quantize %x : ({x}) -> {y}", y)


def multiply(width, format):
    x, w, y = f"tensor<1x{width}xf32>", f"!rlx.weight<8x{width}, {format}>", "tensor<1x8xf32>"
    return (
        f"func.func @main(%x: {x}, %w: {w}) -> {y} {{\n%y = rlx.linear %x, %w : ({x}, {w}) -> {y}\nreturn %y : {y}\n}}"
    )


ROW = "tensor<1x8xf32>"
FAULTS = {
    "several-blocks": ("\nfunc.func @main() { cf.br ^next\n^next: return }", "a function that has several blocks"),
    "constant": (
        on(ROW, f"arith.constant dense<1.0> : {ROW}\n%z = rlx.add %x, %y : {ROW}").replace("return %y", "return %z"),
        "a bundle holds no constants",
    ),
    "huge-row": (add("tensor<1x16777217xf32>"), "a matrix is 1x16777217; the limit is 16777216"),
    "quantizer-to-odd-bits": (quantize(32, "int3<group = 32>"), "no kernel takes activations of int3/g32"),
    "unknown-block": (multiply(256, "iq2_xxs"), "RLX knows only the size of a iq2_xxs block"),
    "quantizer-with-zero-points": (
        quantize(32, "int8<group = 32, zero = packed>"),
        "no kernel quantizes to int8/g32 with zero points",
    ),
    "group-of-half-a-byte": (quantize(8, "int4<group = 1>"), "must divide the width of 8 and fill whole bytes"),
    "integer-scales": (multiply(32, "int8<group = 32, scale = int8>"), "no kernel reads scales of int8"),
    "row-of-half-a-byte": (multiply(3, "int4<channel>"), "a row of 3 values of int4/channel does not fill whole bytes"),
}


@pytest.mark.parametrize("text, words", named(FAULTS))
def test_function_without_kernels_is_refused(tmp_path, text, words):
    error = refusal(saved(text, "model.mlir"), f"--rlx-compile=output={tmp_path}")
    assert "model.mlir:2:" in error and words in error, error


def test_cache_of_blocks_is_refused(tmp_path):
    x, kv = "tensor<?x32xbf16>", "!rlx.kv_cache<heads = 1, dim = 32, q8_0>"
    text = f"""func.func @main(%kv: {kv}, %x: {x}, %b: !rlx.batch) -> {kv} {{
      %y = rlx.cache_write %kv, %x, %x, %b : {kv}, {x}, {x}
      return %y : {kv}
    }}"""
    for option in (f"--rlx-compile=output={tmp_path}", "--convert-rlx-to-linalg"):
        assert "RLX reads the blocks of q8_0, but does not write them" in refusal(saved(text, "model.mlir"), option)


def test_cache_of_too_many_tokens_is_refused(tmp_path):
    x, kv = "tensor<?x8xbf16>", "!rlx.kv_cache<heads = 1, dim = 8, bf16>"
    text = f"""func.func @main(%q: {x}, %kv: {kv}, %b: !rlx.batch) -> {x} {{
      %y = rlx.attention %q, %kv, %b : ({x}, {kv}, !rlx.batch) -> {x}
      return %y : {x}
    }}"""
    error = refusal(saved(text, "model.mlir"), f"--rlx-compile=output={tmp_path} rows=4096 context=1048576")
    assert "model.mlir:2:" in error and "a KV cache has 4294967296 tokens" in error, error


def test_kernel_beyond_shared_memory_is_refused(tmp_path):
    text = """func.func @main(%x: tensor<?x16384xf32>) -> tensor<?x2xi32> {
      %y:2 = rlx.top_k softmax %x : (tensor<?x16384xf32>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
      return %y#1 : tensor<?x2xi32>
    }"""
    error = refusal(saved(text, "model.mlir"), f"--rlx-compile=output={tmp_path} device=metal-m4")
    assert "model.mlir:2:" in error and "KiB of shared memory; the limit is 32" in error, error


def test_missing_temporary_folder_is_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    error = refusal(saved(add(ROW), "model.mlir"), f"--rlx-compile=output={tmp_path} device=gfx942")
    assert "cannot make a temporary folder: No such file" in error, error
