"""Probes of what a pipeline on Hopper is made of: TMA with its swizzles, mbarriers, clusters and warp roles."""

from .probe import BARRIER, SHARED_BYTES, Probe, at, pack

PIECE = "<4 x i32>"
MBARRIER = "ptr addrspace(3) %mbarrier"
PROXY_FENCE = "  call void @llvm.nvvm.fence.proxy.async.shared_cta()\n"
CLUSTER_BARRIER = "  call void @llvm.nvvm.barrier.cluster.arrive()\n  call void @llvm.nvvm.barrier.cluster.wait()\n"
AWAIT = f"""  br label %spin
spin:
  %done = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta({MBARRIER}, i32 0)
  br i1 %done, label %landed, label %spin
landed:
"""


def swizzle(tile: bytes, span: int) -> bytes:
    """The low bits of the index of each 128 bytes flip those of the index of each 16. Twice is the same as never."""
    return bytes(tile[offset ^ (offset // 128 % (span // 16) * 16)] for offset in range(len(tile)))


def when(name: str, condition: str, body: str) -> str:
    start = f"  %is_{name} = icmp {condition}\n  br i1 %is_{name}, label %{name}, label %after_{name}\n{name}:\n"
    return f"{start}{body}  br label %after_{name}\nafter_{name}:\n"


def set_up(arrivals: int) -> str:
    body = f"""  call void @llvm.nvvm.mbarrier.init.shared({MBARRIER}, i32 {arrivals})
  call void @llvm.nvvm.fence.mbarrier_init.release.cluster()
  call void @llvm.nvvm.fence.proxy.async()
"""
    return at("%mbarrier", "@shared", "i8", str(SHARED_BYTES - 8)) + when("first", "eq i32 %t, 0", body)


def start_load(target: str, column: int, row: str, expected_bytes: int, blocks: int = 0) -> str:
    """`blocks` is the mask of a multicast."""
    return f"""  call void @llvm.nvvm.prefetch.tensormap.p0(ptr %in)
  %state = call i64 @llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta({MBARRIER}, i32 {expected_bytes})
  %target = addrspacecast ptr addrspace(3) {target} to ptr addrspace(7)
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.2d(ptr addrspace(7) %target, {MBARRIER}, ptr %in,
      i32 {column}, i32 {row}, i16 {blocks}, i64 0, i1 {int(blocks != 0)}, i1 0, i32 0)
"""


def copy_out(piece: str = "%t", place: str = "%t") -> str:
    body = at("%s", "@shared", PIECE, piece) + at("%o", "%out", PIECE, place)
    return body + f"  %v = load {PIECE}, ptr addrspace(3) %s\n  store {PIECE} %v, ptr addrspace(1) %o\n"


def load_tile(span: int) -> Probe:
    """The box of 16 rows hangs over the last rows and columns, where it gets zeros."""
    rows, columns, width, top = 20, 200, span // 2, 7
    left = columns - width + 8
    body = set_up(1) + BARRIER + when("loader", "eq i32 %t, 0", start_load("@shared", left, str(top), 16 * span))
    places = [(top + row, left + column) for row in range(16) for column in range(width)]
    box = [1 + row * columns + column if row < rows and column < columns else 0 for row, column in places]
    given, expected = pack("H", list(range(1, rows * columns + 1))), swizzle(pack("H", box), span)
    maps = {0: (2, columns, 16, width, span)}
    return Probe(f"load_tile_{span}", body + AWAIT + copy_out(), given, expected, threads=span, since=90, maps=maps)


def store_tile() -> Probe:
    body = at("%i", "%in", PIECE) + at("%s", "@shared", PIECE)
    body += f"  %v = load {PIECE}, ptr addrspace(1) %i\n  store {PIECE} %v, ptr addrspace(3) %s\n{PROXY_FENCE}{BARRIER}"
    store = """  call void @llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d(
      ptr addrspace(3) @shared, ptr %out, i32 0, i32 0, i64 0, i1 0)
  call void @llvm.nvvm.cp.async.bulk.commit.group()
  call void @llvm.nvvm.cp.async.bulk.wait.group.read(i32 0)
  call void @llvm.nvvm.cp.async.bulk.wait.group(i32 0)
"""
    matrix, maps = pack("H", list(range(16 * 64))), {1: (2, 64, 16, 64, 128)}
    body += when("storer", "eq i32 %t, 0", store)
    return Probe("store_tile", body, swizzle(matrix, 128), matrix, threads=128, since=90, maps=maps)


def multicast() -> Probe:
    """Each block of a pair loads half of a tile for both, and arrives twice on the other's mbarrier."""
    body = "  %rank = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n"
    body += "  %other = xor i32 %rank, 1\n  %row = mul i32 %rank, 8\n"
    body += at("%half", "@shared", "[1024 x i8]", "%rank") + set_up(4) + CLUSTER_BARRIER
    arrivals = f"""  %token = call i64 @llvm.nvvm.mbarrier.arrive.scope.cta.space.cta({MBARRIER}, i32 1)
  %far = call ptr addrspace(7) @llvm.nvvm.mapa.shared.cluster({MBARRIER}, i32 %other)
  call void @llvm.nvvm.mbarrier.arrive.scope.cta.space.cluster(ptr addrspace(7) %far, i32 1)
  call void @llvm.nvvm.mbarrier.arrive.scope.cluster.space.cluster(ptr addrspace(7) %far, i32 1)
"""
    body += when("loader", "eq i32 %t, 0", start_load("%half", 0, "%row", 2048, blocks=3) + arrivals) + AWAIT
    body += (
        "  %start = mul i32 %rank, 128\n  %place = add i32 %start, %t\n" + copy_out(place="%place") + CLUSTER_BARRIER
    )
    matrix = pack("H", list(range(16 * 64)))
    return Probe(
        "multicast",
        body,
        matrix,
        2 * swizzle(matrix, 128),
        threads=128,
        grid=(2, 1, 1),
        attributes='"nvvm.cluster_dim"="2,1,1"',
        maps={0: (2, 64, 8, 64, 128)},
        is_hopper_only=True,
    )


def roles() -> Probe:
    """One warpgroup gives up registers and copies, and two take the registers and wait for the copies."""
    producer = "  call void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32 40)\n"
    producer += at("%i", "%in", PIECE) + at("%to", "@shared", PIECE)
    producer += f"""  call void @llvm.nvvm.cp.async.cg.shared.global.16(ptr addrspace(3) %to, ptr addrspace(1) %i)
  call void @llvm.nvvm.cp.async.mbarrier.arrive.noinc.shared({MBARRIER})
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  call void @llvm.nvvm.barrier.cta.arrive.aligned.count(i32 1, i32 384)
"""
    consumers = """  call void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32 232)
  call void @llvm.nvvm.barrier.cta.sync.aligned.count(i32 1, i32 384)
  %piece = and i32 %t, 127
  %place = sub i32 %t, 128
"""
    body = "  call void @llvm.nvvm.griddepcontrol.launch.dependents()\n  call void @llvm.nvvm.griddepcontrol.wait()\n"
    body += set_up(128) + BARRIER + when("producer", "ult i32 %t, 128", producer)
    body += when("consumers", "uge i32 %t, 128", consumers + AWAIT + copy_out("%piece", "%place")) + BARRIER
    words, limits = pack("i", list(range(512))), '"nvvm.maxntid"="384" "nvvm.minctasm"="1"'
    return Probe("roles", body, words, 2 * words, threads=384, attributes=limits, is_hopper_only=True)


PROBES = [*map(load_tile, [32, 64, 128]), store_tile(), multicast(), roles()]
