"""Finds the loop in which a kernel spends its time, and counts what that issues."""

from collections import Counter
from dataclasses import dataclass

from .instructions import WARPGROUP_MMA, Instruction
from .kernels import Kernel

# The most instructions for 16 bytes, by the format of the weight, for a step of up to LIMITED_ROWS tokens.
WEIGHT_LIMITS = {"bf16": 25, "f16": 25, "fp8": 55, "int4": 80, "nvfp4": 80, "mxfp4": 80}
LIMITED_ROWS = 8
ATTENTION_LIMIT = 40


@dataclass(frozen=True)
class MainLoop:
    trip: list[Instruction]
    loads: list[Instruction]
    """Those by which each thread fetches the weight's codes, or the KV cache. Copies by TMA are not among them."""
    is_unrolled: bool = False
    hides_work: bool = False
    """It holds another loop of multiplies, whose number of trips is unknown."""

    @property
    def streamed_bytes(self) -> int:
        return sum(load.width for load in self.loads)

    @property
    def per_16_bytes(self) -> float | None:
        return 16 * len(self.trip) / self.streamed_bytes if self.loads and not self.hides_work else None

    @property
    def per_mma(self) -> float | None:
        count = sum(own.is_mma for own in self.trip)
        return len(self.trip) / count if count else None

    def count_opcodes(self) -> Counter[str]:
        return Counter(own.opcode for own in self.trip)

    def count_bytes_in_flight(self) -> int:
        """The most that one thread has asked for and not yet used. The second trip starts with what the first left."""
        loads, most = set(self.loads), 0
        pending: set[Instruction] = set()
        for own in self.trip * (1 if self.is_unrolled else 2):
            pending = {load for load in pending if not any(name in load.results for name in own.named_registers)}
            if own in loads:
                pending.add(own)
                most = max(most, sum(load.width for load in pending))
        return most

    def count_exponentials(self) -> tuple[int, int]:
        """Those that are issued while a wgmma of the same warp is in flight, and all of them."""
        groups = overlapped = total = 0
        is_open = False
        for lap in range(2):
            for own in self.trip:
                if own.opcode in WARPGROUP_MMA:
                    # The last wgmma of a group names the scoreboard.
                    is_open = "gsb0" not in own.operands
                    groups += not is_open
                elif own.opcode == "WARPGROUP" and "DEPBAR" in own.modifiers:
                    groups = min(groups, int(own.operands[-1], 16))
                elif lap and own.opcode == "MUFU" and "EX2" in own.modifiers:
                    overlapped += is_open or groups > 0
                    total += 1
        return overlapped, total


def find_main_loop(kernel: Kernel) -> MainLoop | None:
    """The innermost loop that multiplies and, unless TMA feeds it, loads. Of several, it is the one with most work."""
    code, streamed = kernel.code, kernel.streamed
    if not streamed:
        return None
    has_mma = any(own.is_mma for own in code.instructions)
    products = {own for own in code.instructions if (own.is_mma if has_mma else own.opcode == "FFMA")}
    loads = {
        own
        for own, origins in code.accesses.items()
        if own.opcode in ("LDG", "LDGSTS") and origins and origins <= streamed
    }
    if any(own.opcode in WARPGROUP_MMA for own in products):
        loads = set()
    working = [loop for loop in code.graph.loops if products.intersection(loop.trip)]
    fed = [loop for loop in working if not loads or loads.intersection(loop.trip)]
    if innermost := [loop for loop in fed if not any(other.blocks < loop.blocks for other in fed)]:
        loop = max(innermost, key=lambda own: len(products.intersection(own.trip)))
        hides_work = any(other.blocks < loop.blocks for other in working)
        return MainLoop(loop.trip, [own for own in loop.trip if own in loads], hides_work=hides_work)
    if not products:
        return None
    # Without a loop, what counts is the code from the first multiply to the last, and the loads that feed it.
    first, last = min(own.address for own in products), max(own.address for own in products)
    trip = [own for own in code.instructions if first <= own.address <= last or own in loads]
    hides_work = has_mma and bool(working)
    return MainLoop(trip, [own for own in trip if own in loads], is_unrolled=True, hides_work=hides_work)


def find_limit(kernel: Kernel) -> int | None:
    if not kernel.streamed:
        return None
    if kernel.is_attention:
        return ATTENTION_LIMIT if kernel.is_decode else None
    if kernel.rows > LIMITED_ROWS:
        return None
    # A fused embedding table is a matrix too, so the format is that of what the loop loads.
    loop = find_main_loop(kernel)
    loaded = kernel.code.accesses[loop.loads[0]] if loop and loop.loads else kernel.streamed
    return WEIGHT_LIMITS.get(kernel.arguments[min(loaded)].format.split("/")[0])
