"""Probes of the instructions that a thread or a warp runs by itself."""

import struct

from .probe import BARRIER, LANES, Probe, at, pack, store_all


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


def store_matrices(transposes: bool) -> Probe:
    """The inverse of a load: lane 8 m + r names row r of matrix m."""
    row = "<4 x i32>"
    body = at("%mine", "%in", row) + "  %u = xor i32 %t, 5\n" + at("%named", "@shared", row, "%u")
    for i in range(4):
        body += at(f"%p{i}", "%mine", "i32", str(i)) + f"  %v{i} = load i32, ptr addrspace(1) %p{i}\n"
    name = f"llvm.nvvm.stmatrix.sync.aligned.m8n8.x4{'.trans' * transposes}.b16.p3"
    body += f"  call void @{name}(ptr addrspace(3) %named, i32 %v0, i32 %v1, i32 %v2, i32 %v3)\n{BARRIER}"
    body += at("%s", "@shared", row) + at("%o", "%out", row)
    body += f"  %w = load {row}, ptr addrspace(3) %s\n  store {row} %w, ptr addrspace(1) %o"
    loaded = load_matrices(4, transposes)
    return Probe("store_matrices" + "_transposed" * transposes, body, loaded.expected, loaded.given, since=90)


def permute() -> Probe:
    """Each nibble of the selector picks one of eight bytes. With its top bit, it spreads that byte's sign."""
    source, selectors = bytes([0x01, 0x82, 0x03, 0x84, 0x85, 0x06, 0x87, 0x08]), [2731 * t % 65536 for t in LANES]
    low, high = struct.unpack("<ii", source)
    body = at("%i", "%in", "i32") + at("%o", "%out", "i32") + "  %s = load i32, ptr addrspace(1) %i\n"
    body += f"  %v = call i32 @llvm.nvvm.prmt(i32 {low}, i32 {high}, i32 %s)\n  store i32 %v, ptr addrspace(1) %o"
    nibbles = [selector >> 4 * i & 15 for selector in selectors for i in range(4)]
    expected = bytes(255 * (source[own & 7] >> 7) if own & 8 else source[own] for own in nibbles)
    return Probe("permute", body, pack("i", selectors), expected)


def exponentials() -> Probe:
    """Rounding to bf16 hides the error of the approximation. The first operand goes to the upper half."""
    powers = [t / 4 - 4 for t in LANES]
    body = at("%i", "%in", "float") + at("%o", "%out", "i32")
    body += """  %x = load float, ptr addrspace(1) %i
  %y = fneg float %x
  %high = call float @llvm.nvvm.ex2.approx.f32(float %x)
  %low = call float @llvm.nvvm.ex2.approx.ftz.f32(float %y)
  %pair = call <2 x bfloat> @llvm.nvvm.ff2bf16x2.rn(float %high, float %low)
  store <2 x bfloat> %pair, ptr addrspace(1) %o"""
    words = [int.from_bytes(struct.pack("<f", 2**own), "little") for power in powers for own in (-power, power)]
    return Probe(
        "exponentials", body, struct.pack("<32f", *powers), pack("H", [(word + 0x8000) >> 16 for word in words])
    )


def multiply(kind: str) -> Probe:
    """The fragments are those of the PTX ISA's mma.m16n8k16 with floating point type, and of its mma.m16n8k32."""
    per_word = 4 if kind == "e4m3" else 2
    depth, packing = 8 * per_word, "e" if kind == "f16" else kind
    a = [[(5 * row + 3 * k + row * k) % 17 - 8 for k in range(depth)] for row in range(16)]
    b = [[(7 * k + 2 * column + k * column) % 19 - 9 for column in range(8)] for k in range(depth)]
    c = [[8 * row + column for column in range(8)] for row in range(16)]
    given = expected = b""
    for lane in LANES:
        group, quad = divmod(lane, 4)
        words = [range(half + quad * per_word, half + (quad + 1) * per_word) for half in (0, depth // 2)]
        operands = [a[group + down][k] for word in words for down in (0, 8) for k in word]
        operands += [b[k][group] for word in words for k in word]
        places = [(group + down, 2 * quad + i) for down in (0, 8) for i in (0, 1)]
        given += pack(packing, operands) + pack("f", [c[row][column] for row, column in places])
        expected += pack("f", [c[i][j] + sum(a[i][k] * b[k][j] for k in range(depth)) for i, j in places])

    types = ["<2 x half>" if kind == "f16" else "i32"] * 6 + ["float"] * 4
    body = at("%mine", "%in", "[10 x i32]")
    for i, own in enumerate(types):
        body += at(f"%p{i}", "%mine", "i32", str(i)) + f"  %v{i} = load {own}, ptr addrspace(1) %p{i}\n"
    arguments = ", ".join(f"{own} %v{i}" for i, own in enumerate(types))
    suffix = {"bf16": "bf16", "f16": "f32.f32", "e4m3": "f32.e4m3.e4m3.f32"}[kind]
    name = f"llvm.nvvm.mma.m16n8k{depth}.row.col.{suffix}"
    body += f"  %d = call {{float, float, float, float}} @{name}({arguments}) convergent\n"
    since, ptx = (89, 84) if kind == "e4m3" else (80, 80)
    return Probe(f"multiply_{kind}", body + store_all("%d", "float", 4), given, expected, since=since, ptx=ptx)


PROBES = [
    indices(),
    barrier(),
    shuffle(),
    async_copy(has_size=False),
    async_copy(has_size=True),
    load_matrices(2),
    load_matrices(4),
    load_matrices(4, transposes=True),
    store_matrices(transposes=False),
    store_matrices(transposes=True),
    permute(),
    exponentials(),
    *map(multiply, ["bf16", "f16", "e4m3"]),
]
