"""A kernel for each NVIDIA intrinsic that the emulator models, and what the PTX ISA says that it gives."""

import struct
from dataclasses import dataclass
from pathlib import Path

from .driver import Driver, Launch


@dataclass(frozen=True)
class Probe:
    name: str
    body: str
    """LLVM IR, which has %in, %out, @shared and the thread's index %t."""
    given: bytes
    expected: bytes
    threads: int = 32
    grid: tuple[int, int, int] = (1, 1, 1)

    def module(self) -> str:
        return f"""target triple = "nvptx64-nvidia-cuda"
@shared = internal addrspace(3) global [{SHARED_BYTES} x i8] undef, align 16
define ptx_kernel void @probe(ptr addrspace(1) %in, ptr addrspace(1) %out) convergent {{
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
{self.body}
  ret void
}}
"""


SHARED_BYTES = 1024
BARRIER = "  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
LANES = range(32)


def pack(kind: str, values: list[int]) -> bytes:
    if kind == "bf16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{kind}", *values)


def at(name: str, base: str, element: str, index: str = "%t") -> str:
    space = 3 if base == "@shared" else 1
    return f"  {name} = getelementptr {element}, ptr addrspace({space}) {base}, i32 {index}\n"


def store_all(aggregate: str, element: str, count: int) -> str:
    """Each thread writes the members of `aggregate` side by side."""
    members = "{" + ", ".join([element] * count) + "}"
    return at("%own", "%out", f"[{count} x {element}]") + "".join(
        f"  %r{i} = extractvalue {members} {aggregate}, {i}\n"
        + at(f"%o{i}", "%own", element, str(i))
        + f"  store {element} %r{i}, ptr addrspace(1) %o{i}\n"
        for i in range(count)
    )


def indices() -> Probe:
    body = "".join(
        f"  %{name} = call i32 @llvm.nvvm.read.ptx.sreg.{register}()\n"
        for name, register in [("lane", "laneid"), ("x", "ctaid.x"), ("y", "ctaid.y"), ("z", "ctaid.z")]
    )
    body += at("%a", "%out", "[384 x i32]", "%z") + at("%b", "%a", "[128 x i32]", "%y")
    body += at("%c", "%b", "[64 x i32]", "%x") + at("%d", "%c", "i32") + "  store i32 %lane, ptr addrspace(1) %d"
    return Probe("indices", body, bytes(4), pack("i", [*LANES] * 2 * 24), threads=64, grid=(2, 3, 4))


def barrier() -> Probe:
    body = at("%mine", "@shared", "i32") + f"  store i32 %t, ptr addrspace(3) %mine\n{BARRIER}\n"
    body += "  %u = sub i32 63, %t\n" + at("%theirs", "@shared", "i32", "%u") + at("%o", "%out", "i32")
    body += "  %v = load i32, ptr addrspace(3) %theirs\n  store i32 %v, ptr addrspace(1) %o"
    return Probe("barrier", body, bytes(4), pack("i", [63 - thread for thread in range(64)]), threads=64)


def shuffle() -> Probe:
    body = at("%o", "%out", "i32") + "  %v = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 21, i32 31)\n"
    return Probe("shuffle", body + "  store i32 %v, ptr addrspace(1) %o", bytes(4), pack("i", [t ^ 21 for t in LANES]))


def async_copy(has_size: bool) -> Probe:
    """With a size, the even lanes copy no bytes, and get zeros."""
    row = "<4 x i32>"
    body = at("%i", "%in", row) + at("%s", "@shared", row) + at("%o", "%out", row)
    body += f"""  store {row} splat (i32 7), ptr addrspace(3) %s
{BARRIER}
  %odd = and i32 %t, 1
  %size = mul i32 %odd, 16
  call void @llvm.nvvm.cp.async.cg.shared.global.16{".s" * has_size}(
      ptr addrspace(3) %s, ptr addrspace(1) %i{", i32 %size" * has_size})
  call void @llvm.nvvm.cp.async.commit.group()
  call void @llvm.nvvm.cp.async.commit.group()
  call void @llvm.nvvm.cp.async.wait.group(i32 1)
  %v = load {row}, ptr addrspace(3) %s
  store {row} %v, ptr addrspace(1) %o"""
    words = list(range(100, 228))
    expected = [word if not has_size or index // 4 % 2 else 0 for index, word in enumerate(words)]
    return Probe("async_copy" + "_with_size" * has_size, body, pack("i", words), pack("i", expected))


def load_matrices(count: int, transposes: bool = False) -> Probe:
    """Lane 8 m + r names row r of matrix m. Lane t gets elements 2 (t % 4) and the next of row t / 4 of each."""
    row = "<4 x i32>"
    body = at("%i", "%in", row) + at("%s", "@shared", row)
    body += f"  %v = load {row}, ptr addrspace(1) %i\n  store {row} %v, ptr addrspace(3) %s\n{BARRIER}\n"
    body += "  %u = xor i32 %t, 5\n" + at("%named", "@shared", row, "%u")
    name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x{count}{'.trans' * transposes}.b16.p3"
    body += f"  %m = call {{{', '.join(['i32'] * count)}}} @{name}(ptr addrspace(3) %named)\n"

    def element(matrix: int, row: int, column: int) -> int:
        row, column = (column, row) if transposes else (row, column)
        return 8 * ((8 * matrix + row) ^ 5) + column

    expected = [element(m, t // 4, 2 * (t % 4) + i) for t in LANES for m in range(count) for i in range(2)]
    given = pack("H", list(range(256)))
    name = f"load_matrices_x{count}" + "_transposed" * transposes
    return Probe(name, body + store_all("%m", "i32", count), given, pack("H", expected))


def multiply(is_bf16: bool) -> Probe:
    """The fragments are those of "Matrix Fragments for mma.m16n8k16 with floating point type"."""
    a = [[(5 * row + 3 * k + row * k) % 17 - 8 for k in range(16)] for row in range(16)]
    b = [[(7 * k + 2 * column + k * column) % 19 - 9 for column in range(8)] for k in range(16)]
    c = [[8 * row + column for column in range(8)] for row in range(16)]
    given = expected = b""
    for lane in LANES:
        group, first = lane // 4, 2 * (lane % 4)
        halves = [a[group + down][first + right + i] for right in (0, 8) for down in (0, 8) for i in (0, 1)]
        halves += [b[first + down + i][group] for down in (0, 8) for i in (0, 1)]
        places = [(group + down, first + i) for down in (0, 8) for i in (0, 1)]
        given += pack("bf16" if is_bf16 else "e", halves) + pack("f", [c[row][column] for row, column in places])
        expected += pack("f", [c[i][j] + sum(a[i][k] * b[k][j] for k in range(16)) for i, j in places])

    types = ["i32" if is_bf16 else "<2 x half>"] * 6 + ["float"] * 4
    body = at("%mine", "%in", "[10 x i32]")
    for i, own in enumerate(types):
        body += at(f"%p{i}", "%mine", "i32", str(i)) + f"  %v{i} = load {own}, ptr addrspace(1) %p{i}\n"
    operands = ", ".join(f"{own} %v{i}" for i, own in enumerate(types))
    name = f"llvm.nvvm.mma.m16n8k16.row.col.{'bf16' if is_bf16 else 'f32.f32'}"
    body += f"  %d = call {{float, float, float, float}} @{name}({operands}) convergent\n"
    return Probe(f"multiply_{'bf16' if is_bf16 else 'f16'}", body + store_all("%d", "float", 4), given, expected)


PROBES = [
    indices(),
    barrier(),
    shuffle(),
    async_copy(has_size=False),
    async_copy(has_size=True),
    load_matrices(2),
    load_matrices(4),
    load_matrices(4, transposes=True),
    multiply(is_bf16=True),
    multiply(is_bf16=False),
]


def run(probe: Probe, folder: Path, driver: Driver) -> bool:
    result = driver.upload(b"\xff" * len(probe.expected))
    function = driver.load(folder / f"{probe.name}.ptx", "probe")
    driver.launch(Launch(function, probe.grid, probe.threads, [driver.upload(probe.given), result]))
    return driver.download(result, len(probe.expected)) == probe.expected
