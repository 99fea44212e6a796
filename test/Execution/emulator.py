# RUN: %pytest %s
"""The emulator catches what it should, counts as a GPU would, and lays out fragments as MLIR does."""

import random
import re
import struct
import subprocess
from pathlib import Path

import pytest
from launching import launch
from products import compile_bundle, linear
from running import pack


def spoil(device, pattern, replacement=""):
    """Run one of our kernels with each match replaced in turn."""
    # The last of 13 steps reads the first stage, whose bytes the epilogue reuses.
    folder, bundle = compile_bundle(device, linear(64, 416, 64), "keep-ir variant=matmul_mma:64x64x32_w2x2_s4")
    text = next(folder.glob("*.ll")).read_text()
    buffers = [bytes(bundle["buffers"][index]["bytes"]) for index in bundle["launches"][0]["arguments"]]
    options = {"device": device, "threads": bundle["launches"][0]["block"][0]}
    assert "error" not in launch(text, *buffers, **options)[0]
    spoiled = [text[: found.start()] + replacement + text[found.end() :] for found in re.finditer(pattern, text)]
    return [launch(one, *buffers, **options)[0] for one in spoiled]


@pytest.mark.parametrize("device, barrier", (("sm_90", "nvvm.barrier"), ("gfx942", "amdgcn.s.barrier")))
def test_each_missing_barrier_is_caught(device, barrier):
    outcomes = spoil(device, rf".*call void @llvm\.{barrier}.*")
    assert outcomes and all("races for" in outcome or "before its asynchronous" in outcome for outcome in outcomes), (
        outcomes
    )


def test_missing_wait_for_a_copy_is_caught():
    outcomes = spoil("sm_90", r".*call void @llvm\.nvvm\.cp\.async\.wait\.group\(i32 2\).*")
    assert outcomes and all("before its asynchronous copy is waited for" in outcome for outcome in outcomes), outcomes


def test_wait_for_too_few_copies_is_caught():
    assert "before its asynchronous" in spoil("sm_90", r"wait\.group\(i32 2\)", "wait.group(i32 3)")[0]


def kernel(body):
    return f"""
        @shared = internal addrspace(3) global [8192 x i8] undef
        define ptx_kernel void @kernel(ptr addrspace(1) %buffer) {{
        entry:
          %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          {body}
          ret void
        }}"""


# An edge tile: four lanes load and store, but all must multiply. LLVM merges the two branches unless it is told.
EDGE = kernel("""
      %is_inside = icmp ult i32 %lane, 4
      %address = getelementptr i32, ptr addrspace(1) %buffer, i32 %lane
      br i1 %is_inside, label %load, label %multiply
    load:
      %loaded = load i32, ptr addrspace(1) %address
      br label %multiply
    multiply:
      %a = phi i32 [%loaded, %load], [0, %entry]
      %sums = call {float, float, float, float} @llvm.nvvm.mma.m16n8k16.row.col.bf16(
          i32 %a, i32 0, i32 0, i32 0, i32 1065369472, i32 0, float 0.0, float 0.0, float 0.0, float 0.0)
      br i1 %is_inside, label %store, label %end
    store:
      %sum = extractvalue {float, float, float, float} %sums, 0
      store float %sum, ptr addrspace(1) %address
      br label %end
    end:""")
ONES = pack("H", [0x3F80] * 8)


def test_stock_optimiser_makes_an_edge_tile_diverge():
    assert "diverges" in launch(EDGE, ONES, optimisation="stock")[0]


def test_marked_edge_tile_multiplies():
    assert launch(EDGE, ONES, optimisation="marked")[1] == [pack("f", [8.0] * 4)]


def read(space, kind, stride, alignment):
    return kernel(f"""
        %offset = mul i32 %lane, {stride}
        %address = getelementptr i8, ptr addrspace({space}) {"%buffer" if space == 1 else "@shared"}, i32 %offset
        %value = load volatile {kind}, ptr addrspace({space}) %address, align {alignment}""")


PAGE = bytes(4096)


def test_load_past_the_end_names_its_thread():
    assert (
        "thread 31 of block (0, 0, 0): out-of-bounds load of 4 bytes at byte 124"
        in launch(read(1, "i32", 4, 4), bytes(127))[0]
    )


def test_load_before_the_start_is_caught():
    assert "out-of-bounds" in launch(read(1, "i32", -4, 4), PAGE)[0]


def test_load_beyond_shared_memory_is_caught():
    assert "out-of-bounds" in launch(read(3, "i32", 2048, 4), PAGE)[0]


def test_misaligned_load_is_caught():
    assert "misaligned load of 16 bytes at byte 8" in launch(read(1, "<4 x i32>", 8, 16), PAGE)[0]


def test_unknown_intrinsic_is_refused():
    assert (
        "does not know llvm.nvvm.read.ptx.sreg.clock"
        in launch(kernel("call i32 @llvm.nvvm.read.ptx.sreg.clock()"), PAGE)[0]
    )


def test_barrier_that_a_warp_skips_is_caught():
    early = "%is_low = icmp ult i32 %lane, 32\nbr i1 %is_low, label %wait, label %end\nwait:\n"
    early += "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\nbr label %end\nend:"
    assert "diverges: it has ended" in launch(kernel(early), PAGE, threads=64)[0]


# Bytes, sectors, coalesced bytes and bank conflicts, as the CUDA programming guide counts them.
@pytest.mark.parametrize(
    "space, kind, stride, alignment, expected",
    [
        (*load, counts)
        for load, counts in {
            (1, "<4 x i32>", 16, 16): "512 16 512 0",
            (1, "<4 x i32>", 64, 16): "512 32 0 0",
            (1, "i32", 4, 4): "128 4 0 0",
            (1, "i32", 0, 4): "4 1 0 0",
            (3, "i32", 4, 4): "0 0 0 0",
            (3, "i32", 0, 4): "0 0 0 0",
            (3, "i32", 8, 4): "0 0 0 1",
            (3, "i32", 128, 4): "0 0 0 31",
            (3, "<4 x i32>", 16, 16): "0 0 0 0",
            (3, "<4 x i32>", 64, 16): "0 0 0 12",
        }.items()
    ],
)
def test_counters_of_a_load(space, kind, stride, alignment, expected):
    assert launch(read(space, kind, stride, alignment), PAGE)[0] == expected


PIPELINE = """builtin.module(gpu.module(convert-vector-to-gpu{use-nvgpu},canonicalize,
    convert-nvgpu-to-nvvm,convert-scf-to-cf,lower-affine,
    convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv},canonicalize,reconcile-unrealized-casts))"""


def test_fragments_are_laid_out_as_upstream_mlir_does():
    source = Path(__file__).parent / "Inputs/upstream-mma.mlir"
    lowered = subprocess.check_output(["mlir-opt", source, f"--pass-pipeline={PIPELINE}"], text=True)
    lowered = lowered[lowered.index("gpu.module") : lowered.rindex("}")].replace("gpu.module", "module")
    text = subprocess.check_output(["mlir-translate", "--mlir-to-llvmir"], input=lowered, text=True)
    assert "ldmatrix" in text and "mma.m16n8k16" in text
    rng = random.Random(0)
    a, b = ([rng.randint(-9, 9) for _ in range(16 * rows)] for rows in (16, 8))
    said, (_, _, c) = launch(text, pack("e", a), pack("e", b), bytes(512), optimisation="marked")
    expected = [sum(a[16 * m + k] * b[16 * n + k] for k in range(16)) for m in range(16) for n in range(8)]
    assert list(struct.unpack("<128f", c)) == expected, said
