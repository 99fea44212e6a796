# REQUIRES: cute
# RUN: %pytest %s
"""The emulator's descriptors, swizzles and fragments are those of CuTe, whose layouts place all data here."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from launching import Kernel, encode, integers, run

SWIZZLES = (0, 32, 64, 128)
TILE_BYTES = 128 * 128


@pytest.fixture(scope="module")
def cute(tmp_path_factory):
    folders = ("cutlass_library/source/include", "nvidia/cu13/include", "nvidia/cu13/include/cccl")
    includes = [f"-isystem{os.environ['RLX_CUTE']}/{folder}" for folder in folders]
    source, program = Path(__file__).parent / "Inputs/cute-layouts.cpp", tmp_path_factory.mktemp("cute") / "layouts"
    subprocess.run(["clang++", "-std=c++17", *includes, source, "-o", program], check=True)
    return json.loads(re.sub(r"ERROR: cast_smem_ptr_to_uint.*\n", "", subprocess.check_output(program, text=True)))


def fragments(matrix, layout):
    """What each thread holds."""
    return np.ascontiguousarray(matrix.flatten("F")[layout])


def image(codes, offsets):
    """Shared memory with each code at its byte."""
    offsets = np.array(offsets)[: len(codes)]
    memory = np.zeros(TILE_BYTES // codes.itemsize, codes.dtype)
    memory[offsets // codes.itemsize] = codes
    return memory.tobytes()


def copy_tile(k, source, target):
    """By 128 threads."""
    k.store(k.load("<32 x i32>", k.own(source, 128)), k.own(target, 128))


def check_wgmma(cute, kind, form, tile_a, tile_b):
    """Four steps along k, on top of what the accumulators hold."""
    depth = 32 if kind == "e4m3" else 16
    a, b, c = integers(64, 4 * depth, seed=1), integers(128, 4 * depth, seed=2), integers(64, 128, seed=3)
    k = Kernel(None, None, None)
    copy_tile(k, k.arguments[1], k.shared())
    if form == "ss":
        copy_tile(k, k.arguments[0], k.shared(TILE_BYTES))
        data = image(encode(a, kind), tile_a["bytes"])
        operands = [f"i64 u0x{descriptor + TILE_BYTES // 16:016X}" for descriptor in tile_a["descriptors"]]
    else:
        layout = cute["wgmma a8" if kind == "e4m3" else "wgmma a16"]
        data = np.stack([fragments(part, layout) for part in np.hsplit(encode(a, kind), 4)])
        operands = [k.load("<4 x i32>", k.own(k.at(k.arguments[0], 2048 * step), 16)) for step in range(4)]
    sums = k.load("<64 x float>", k.own(k.arguments[2], 256))
    k.fence_proxy()
    k.barrier()
    k.wgmma_fence()
    for operand, descriptor in zip(operands, tile_b["descriptors"], strict=True):
        sums = k.wgmma(f"m64n128k{depth}.{kind}.{form}", sums, operand, f"i64 u0x{descriptor:016X}")
    k.wgmma_wait()
    k.store(k.settle(sums), k.own(k.arguments[2], 256))
    before, after = (fragments(it.astype("<f4"), cute["wgmma c"]) for it in (c, c + a @ b.T))
    result = run(k, data, image(encode(b, kind), tile_b["bytes"]), before, threads=128)[2]
    assert np.array_equal(np.frombuffer(result, "<f4"), after.flatten())


@pytest.mark.parametrize("swizzle", SWIZZLES)
@pytest.mark.parametrize("kind, tile", (("bf16", "k16"), ("e4m3", "k8")))
def test_wgmma_reads_k_major_tiles(cute, kind, tile, swizzle):
    # A has another swizzle than B, so that their errors cannot cancel.
    other = SWIZZLES[SWIZZLES.index(swizzle) - 1]
    check_wgmma(cute, kind, "ss", cute[f"{tile} {other}"], cute[f"{tile} {swizzle}"])


@pytest.mark.parametrize("swizzle", SWIZZLES)
@pytest.mark.parametrize("tile", ("mn16", "mn16-by-k"))
def test_wgmma_reads_mn_major_tiles(cute, tile, swizzle):
    check_wgmma(cute, "bf16", "rst", None, cute[f"{tile} {swizzle}"])


@pytest.mark.parametrize("kind, tile", (("f16", "k16"), ("e4m3", "k8")))
def test_wgmma_takes_a_from_registers(cute, kind, tile):
    check_wgmma(cute, kind, "rs", None, cute[f"{tile} 128"])


def tma_case(cute, swizzle):
    """A matrix, the same in shared memory, its tensor map, and the column and the offset of each box."""
    matrix = np.arange(128 * 64, dtype="<u2").reshape(128, 64)
    offsets = cute[f"k16 {swizzle}"]["bytes"]
    width = max(swizzle, 16) // 2
    boxes = [(column, offsets[0][column]) for column in range(0, 64, width)]
    return matrix, image(matrix, offsets), (2, 64, 128, width, swizzle), boxes


@pytest.mark.parametrize("swizzle", SWIZZLES)
def test_tma_load_swizzles(cute, swizzle):
    matrix, expected, tensor_map, boxes = tma_case(cute, swizzle)
    k = Kernel(tensor_map, None)
    mbarrier = k.shared(TILE_BYTES)
    with k.threads(0):
        k.nvvm("mbarrier.init.shared", mbarrier, 1)
        k.expect(mbarrier, TILE_BYTES)
        for column, offset in boxes:
            k.tma_load(k.shared(offset), mbarrier, k.arguments[0], column)
    k.barrier()
    k.wait(mbarrier, 0)
    copy_tile(k, k.shared(), k.arguments[1])
    assert run(k, matrix, bytes(TILE_BYTES), threads=128)[1] == expected


@pytest.mark.parametrize("swizzle", SWIZZLES)
def test_tma_store_swizzles(cute, swizzle):
    matrix, tile, tensor_map, boxes = tma_case(cute, swizzle)
    k = Kernel(tensor_map, None)
    copy_tile(k, k.arguments[1], k.shared())
    k.fence_proxy()
    k.barrier()
    with k.threads(0):
        for column, offset in boxes:
            k.tma_store(k.shared(offset), k.arguments[0], column)
        k.nvvm("cp.async.bulk.wait.group", 0)
    assert run(k, bytes(TILE_BYTES), tile, threads=128)[0] == matrix.tobytes()


def load_registers(k, buffer, kind, count):
    return [k.load(kind, k.at(k.own(buffer, 4 * count), 4 * i)) for i in range(count)]


def test_mma_of_fp8(cute):
    a, b, c = integers(16, 32, seed=1), integers(8, 32, seed=2), integers(16, 8, seed=3)
    k = Kernel(None, None, None)
    shapes = zip(k.arguments, ("i32", "i32", "float"), (4, 2, 4), strict=True)
    operands = [register for shape in shapes for register in load_registers(k, *shape)]
    sums = k.nvvm("mma.m16n8k32.row.col.f32.e4m3.e4m3.f32", *operands, result="{float, float, float, float}")
    k.store(sums, k.own(k.arguments[2], 16))
    before, after = (fragments(it.astype("<f4"), cute["mma c"]) for it in (c, c + a @ b.T))
    result = run(k, fragments(encode(a, "e4m3"), cute["mma a"]), fragments(encode(b, "e4m3"), cute["mma b"]), before)[2]
    assert np.array_equal(np.frombuffer(result, "<f4"), after.flatten())


@pytest.mark.parametrize("suffix", ("", ".trans"))
def test_stmatrix(cute, suffix):
    source, target = (np.array(cute[f"stmatrix{suffix} {side}"], "<u2") for side in ("source", "target"))
    k = Kernel(None)
    row = k.own(k.shared(), 16)
    k.nvvm(f"stmatrix.sync.aligned.m8n8.x4{suffix}.b16.p3", row, *load_registers(k, k.arguments[0], "i32", 4))
    k.barrier()
    k.store(k.load("<4 x i32>", row), k.own(k.arguments[0], 16))
    assert run(k, source) == [target.tobytes()]
