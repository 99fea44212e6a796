# RUN: %pytest %s
"""Each rule of the rlx_gpu dialect, and each rule that a stage adds for its target, refuses what breaks it."""

import pytest
from harness import SHARED, refusal, run, saved

TYPES = {
    "g": "!llvm.ptr<1>",
    "s": "!llvm.ptr<3>",
    "p": "!llvm.ptr",
    "i": "i32",
    "f": "f32",
    "ok": "i1",
    "acc": "!rlx_gpu.fragment<f32, sum = true>",
    "half": "!rlx_gpu.fragment<bf16, sum = false>",
    "odd": "!rlx_gpu.fragment<i7, sum = false>",
    "tile": "!rlx_gpu.shared_tile<16x32xbf16, swizzle = 64>",
    "sums": "!rlx_gpu.register_tile<16x16xf32, sums>",
    "wide": "!rlx_gpu.register_tile<16x32xf32, sums>",
    "input": "!rlx_gpu.register_tile<16x16xbf16, input>",
    "long": "!rlx_gpu.register_tile<16x64xbf16, input>",
    "weight": "!rlx_gpu.register_tile<16x16xbf16, weight>",
    "other": "!rlx_gpu.register_tile<16x16xf16, weight>",
    "rows": "!rlx_gpu.row_values<16>",
    "tall": "!rlx_gpu.row_values<32>",
    "v": "vector<4xf32>",
    "t": "tensor<4xf32>",
    "bits": "tensor<4xi1>",
}
ALIASES = "".join(f"!{name} = {type}\n" for name, type in TYPES.items())
BUFFER = '%b = rlx_gpu.buffer input "b" [2] of "f32" bytes 8 : !g\n'
MAP = "%r = rlx_gpu.map %sums{} : (!sums{}) -> {} {{\n^bb0(%y: i32, %x: i32, %a: f32{}):\n{}\nrlx_gpu.yield %a }}"


def shared(attributes, result="!s"):
    return f'%r = rlx_gpu.shared {{name = "x", {attributes}}} : () -> {result}'


def load_fragment(attributes, result="!half", tile="s"):
    return f"%r = rlx_gpu.load_fragment %{tile}, %i, %i {{{attributes}}} : (!{tile}, i32, i32) -> {result}"


def fill(type):
    return f"%r = rlx_gpu.fill %f : !rlx_gpu.{type}"


def view(type):
    return f"%r = rlx_gpu.view_tile %s : !s -> !rlx_gpu.shared_tile<{type}>"


def wgmma(more="", words=4, sums=False, offset=0):
    attributes = f"element = bf16, aOffset = 0 : i32, bOffset = {offset} : i32{more}"
    return f"%r = rlx_gpu.wgmma %s, %s{', %v' * sums} {{{attributes}}} : (!s, !s{', !v' * sums}) -> vector<{words}xf32>"


def tensor_map(element=2, columns=64, rows=8, width=64):
    sizes = f"elementBytes = {element}, columns = {columns}, boxRows = {rows}, boxColumns = {width}"
    return f"rlx_gpu.barrier {{map = #rlx_gpu.tensor_map<argument = 0, {sizes}>}} : () -> ()"


CASES = [
    (wgmma(words=2), "needs an n that is a multiple of 8, up to 256"),
    (wgmma(words=132), "needs an n that is a multiple of 8, up to 256"),
    (wgmma(words=8, sums=True), "needs sums of the type of its result"),
    (wgmma(offset=8), "needs offsets that are multiples of 16"),
    (wgmma(", panelBytes = 1024 : i32"), "takes panels only for 16-bit values, with `a` in registers"),
    (tensor_map(element=4), "elements of 1 or 2 bytes"),
    (tensor_map(columns=60), "rows of a multiple of 16 bytes"),
    (tensor_map(rows=257), "a box of 1 to 256 rows"),
    (tensor_map(width=24), "each of 16, 32, 64 or 128 bytes"),
    ("rlx_gpu.set_registers {count = 100 : i32} : () -> ()", "needs a multiple of 8 registers"),
    ("rlx_gpu.named_barrier %i {threads = 48 : i32} : (i32) -> ()", "needs whole warps"),
    ("rlx_gpu.mbarrier_arrive %s, %i {bytes = 16 : i32} : (!s, i32) -> ()", "only one of a rank, bytes and"),
    ("%r = rlx_gpu.block {axis = 3 : i32} : () -> i32", "maximum value is 2"),
    (shared("offset = -64, bytes = 16, stages = 1"), "needs an offset that is a multiple of 16, from 0"),
    (shared("offset = 8, bytes = 16, stages = 1"), "needs an offset that is a multiple of 16, from 0"),
    (shared("bytes = -1, stages = 1"), "'bytes' failed to satisfy"),
    (shared("bytes = 16, stages = 0"), "'stages' failed to satisfy"),
    (shared("bytes = 16, stages = 3"), "needs bytes that its stages divide"),
    (shared("bytes = 16, stages = 1", "!g"), "must be pointer to shared memory"),
    ('rlx_gpu.phase {name = "lunch", over = ""} : () -> ()', "names neither the mainloop nor the epilogue"),
    ("%r = rlx_gpu.advance %g, %i {stride = -4} : (!g, i32) -> !g", "'stride' failed to satisfy"),
    ("%r = rlx_gpu.advance %g, %i {stride = 4} : (!g, i32) -> !s", "same type"),
    ("%r = rlx_gpu.load %p : (!p) -> i32", "must be pointer to global or shared memory"),
    ("%r = rlx_gpu.load %g : (!g) -> f32", "result #0 must be"),
    ("rlx_gpu.store %p, %i : (!p, i32) -> ()", "must be pointer to global or shared memory"),
    ("%r = rlx_gpu.shuffle %f {mask = 0 : i32} : (f32) -> f32", "'mask' failed to satisfy"),
    ("rlx_gpu.copy %g, %g, %ok : (!g, !g, i1) -> ()", "must be pointer to shared memory"),
    ("rlx_gpu.copy %s, %s, %ok : (!s, !s, i1) -> ()", "must be pointer to global memory"),
    ("rlx_gpu.wait {pending = -1 : i32} : () -> ()", "'pending' failed to satisfy"),
    ("%r = rlx_gpu.zeros : () -> !odd", "must be accumulator fragment of f32"),
    (load_fragment("rowBytes = 48"), "needs rows of a power of two of bytes"),
    (load_fragment("rowBytes = 64, isByColumns"), "can load only a weight by columns"),
    (load_fragment("rowBytes = 64", "!odd"), "operand fragment of f16, bf16, f32 or FP8"),
    (load_fragment("rowBytes = 64", tile="g"), "must be pointer to shared memory"),
    ("%r = rlx_gpu.multiply %odd, %odd, %acc : (!odd, !odd, !acc) -> !acc", "must be operand fragment"),
    ("%r = rlx_gpu.multiply %half, %half, %half : (!half, !half, !half) -> !half", "must be accumulator fragment"),
    ("%r = rlx_gpu.scale_rows %s, %half : (!s, !half) -> !half", "must be accumulator fragment"),
    ("rlx_gpu.store_fragment %s, %acc {rowBytes = 66} : (!s, !acc) -> ()", "needs rows of a multiple of 8 bytes"),
    ("%r = rlx_gpu.unpack %half : !half -> f32", "must be accumulator fragment"),
    ("%r = rlx_gpu.pack %i : i32 -> !acc", "takes f32 for an accumulator"),
    (view("16x16x16xbf16, swizzle = 0"), "a tile has rows and columns"),
    (view("16x12xbf16, swizzle = 0"), "multiples of 8, from 8 to 1024"),
    (view("16x16xf32, swizzle = 0"), "a shared tile holds f16 or bf16"),
    (view("16x16xf16, swizzle = 128"), "the swizzle of this tile is 0 or 32"),
    (fill("register_tile<16x16xbf16, sums>"), "sums are f32"),
    (fill("register_tile<16x16xf32, input>"), "operands are f16 or bf16"),
    (fill("register_tile<2048x16xf32, sums>"), "from 8 to 1024"),
    (fill("register_tile<16x16xbf16, input>"), "must be register tile in the layout sums"),
    (fill("row_values<3>"), "multiples of 8"),
    ("%r = rlx_gpu.locate %tile[%i, %i] : !tile -> !g", "must be pointer to shared memory"),
    ("%r = rlx_gpu.load_tile %tile[%i, %i] transposed : !tile -> !input", "can transpose only a weight"),
    ("%r = rlx_gpu.load_tile %tile[%i, %i] : !tile -> !other", "cannot change the type"),
    ("%r = rlx_gpu.load_tile %tile[%i, %i] : !tile -> !long", "a window that is larger than the tile"),
    ("%r = rlx_gpu.load_tile %tile[%i, %i] : !tile -> !sums", "must be register tile in the layout input"),
    ("rlx_gpu.store_tile %sums to %s by 32 : !sums, !s", "that hold the tile's columns"),
    ("%r = rlx_gpu.multiply_tiles %input, %other, %sums : !input, !other, !sums", "needs operands of one type"),
    ("%r = rlx_gpu.multiply_tiles %long, %weight, %sums : !long, !weight, !sums", "m x k, n x k and m x n"),
    ("%r = rlx_gpu.multiply_tiles %input, %weight, %wide : !input, !weight, !wide", "m x k, n x k and m x n"),
    ("%r = rlx_gpu.multiply_tiles %input, %input, %sums : !input, !input, !sums", "in the layout weight"),
    (MAP.format("", "", "!rows", "", ""), "needs operands with the shape of its result"),
    (MAP.format(", %tall", ", !tall", "!sums", ", %c: f32", ""), "needs operands with the shape of its result"),
    (MAP.format("", "", "!sums", ", %c: f32", ""), "needs a body that takes two i32 and an f32 for each"),
    (MAP.format("", "", "!sums", "", "rlx_gpu.barrier : () -> ()"), "has an effect, and so cannot be in a map"),
    ("scf.execute_region {\nrlx_gpu.yield %f }", "expects parent op 'rlx_gpu.map'"),
    ("%r = rlx_gpu.reduce_rows max %sums : !sums -> !tall", "gives one value for each row"),
    ("%r = rlx_gpu.scale_tile %sums by %tall : !sums, !tall", "takes one factor for each row"),
    ("%r = rlx_gpu.convert_tile %wide : !wide -> !input", "cannot change the shape"),
    ('%r = rlx_gpu.buffer scratch "b" [2] of "f32" bytes 8 : !g', "has an offset if, and only if, it is scratch"),
    ('%r = rlx_gpu.buffer constant "b" [2] of "f32" bytes 8 : !g', "has values if, and only if, it is a constant"),
    ('%r = rlx_gpu.buffer constant "b" [2] of "f32" bytes 8 values [1.0] : !g', "a value for every four bytes"),
    ("rlx_gpu.upload %t to %g : !t, !g", "takes only results of rlx_gpu.buffer"),
    (BUFFER + "rlx_gpu.upload %t to %b : !t, !g", "a tensor that is larger than the buffer"),
    (BUFFER + "rlx_gpu.upload %bits to %b : !bits, !g", "needs numbers that fill whole bytes"),
    (BUFFER + "%r = rlx_gpu.download %b : !g -> tensor<?xf32>", "needs a size for each dynamic dimension"),
    (BUFFER + 'rlx_gpu.call "sort" "s"(%b, %b) [2] : !g, !g', "calls none of all_reduce, all_gather and mps"),
    (BUFFER + 'rlx_gpu.call "mps" "s"(%b, %b) [2] : !g, !g', "takes three buffers and four sizes"),
    (BUFFER + 'rlx_gpu.call "all_reduce" "s"(%b) [2] : !g', "takes two buffers and one size"),
    ("rlx_gpu.results %g : !g", "takes only results of rlx_gpu.buffer"),
]


@pytest.mark.parametrize(("body", "message"), CASES)
def test_the_verifier_refuses(body, message):
    arguments = ", ".join(f"%{name}: !{name}" for name in TYPES)
    done = run(saved(f"{ALIASES}func.func @f({arguments}) {{\n{body}\nreturn\n}}", "k.mlir"))
    assert done.returncode == 1 and message in done.stderr.splitlines()[0], done.stderr


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared cases")
def test_the_meaningless_kernel_is_refused():
    assert "'rlx_gpu.shared' op" in refusal(SHARED / "cases/robustness/meaningless-kernel.mlir")


START = '%s = rlx_gpu.shared {name = "s", bytes = 1024, stages = 1} : () -> !s\n%i = rlx_gpu.thread : () -> i32\n'
START += "%f = arith.constant 1.0 : f32\n"


def kernel(arch, body, signature="()", threads="rlx_gpu.threads = 32", more=""):
    function = f"func.func @k{signature} attributes {{{threads}}} {{\n{START}{body}\nreturn\n}}\n{more}"
    return saved(f'{ALIASES}gpu.module @k attributes {{rlx_gpu.arch = "{arch}"}} {{\n{function}}}', "k.mlir")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (kernel("sm_9", ""), "unknown arch 'sm_9'"),
        (kernel("sm_90", "", threads=""), "a kernel needs rlx_gpu.threads, from 1 to 1024"),
        (kernel("sm_90", "", "(%n: i32)"), "a kernel takes only pointers to global memory"),
        (kernel("sm_90", "", more="func.func private @g()"), "expected one kernel, and no other function"),
        (kernel("sm_90", fill("row_values<8>")), "the sides of a tile on sm_90 are multiples of 16"),
        (kernel("sm_90", view("16x16xf16, swizzle = 0")), "this tile needs a swizzle of 32 on sm_90"),
        (kernel("metal-m4", view("16x16xf16, swizzle = 32")), "this tile needs a swizzle of 0 on metal-m4"),
        (kernel("sm_90", shared("bytes = 232448, stages = 1")), "needs 228 KiB of shared memory; the limit is 227"),
        (kernel("gfx942", "rlx_gpu.commit : () -> ()"), "needs asynchronous copies, which gfx942 lacks"),
        (kernel("sm_80", "rlx_gpu.grid_wait : () -> ()"), "which sm_80 lacks"),
        (kernel("sm_100", "rlx_gpu.wgmma_fence : () -> ()"), "which sm_100 lacks"),
        (kernel("gfx942", "rlx_gpu.proxy_fence : () -> ()"), "which gfx942 lacks"),
        (kernel("sm_90", "%r = rlx_gpu.shuffle %f {mask = 32 : i32} : (f32) -> f32"), "needs a wider warp"),
        (kernel("sm_90", load_fragment("rowBytes = 64", "!acc")), "needs fragments that can be loaded as f32"),
        (kernel("sm_90", "%r = rlx_gpu.pack %f : f32 -> !acc"), "needs fragments of another size"),
        (kernel("metal-m4", "rlx_gpu.commit : () -> ()"), "cannot print rlx_gpu.commit for Metal"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_stage_refuses_what_its_target_lacks(file, message):
    assert message in refusal(file, "--rlx-lower")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--rlx-gpu-allocate-shared", "run --rlx-gpu-lower-tiles first"),
        ("--convert-rlx-gpu-to-llvm", "run --rlx-gpu-allocate-shared first"),
        ("--rlx-gpu-to-binary", "@k has not been through the stages before this one"),
    ],
)
def test_stages_have_an_order(flag, message):
    assert message in refusal(kernel("sm_90", fill("row_values<16>")), flag)
