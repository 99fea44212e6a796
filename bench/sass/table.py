"""Prints the counts of kernels."""

from collections.abc import Sequence

from .checks import CHECKS
from .instructions import WARPGROUP_MMA
from .kernels import Kernel
from .main_loop import MainLoop, find_limit, find_main_loop
from .occupancy import find_occupancy

LEGEND = """\
These are counts of machine code, not times.
regs: registers of a thread. blocks, occ: the blocks that fit on an SM, and their share of its warps.
flight: KiB of weights or KV cache in flight for each SM; with <, the shared memory that its copies go to.
loop: instructions of the main loop; with *, it is wholly unrolled. /16B, /mma: those for each 16 bytes or multiply."""
COLUMNS = {"regs": 5, "blocks": 7, "occ": 5, "flight": 7, "loop": 7, "/16B": 7, "limit": 6, "/mma": 7}
MOST_COMPLAINTS = 3


def describe_flight(kernel: Kernel, loop: MainLoop) -> str:
    resident = find_occupancy(kernel).resident
    if loop.loads and all(load.opcode == "LDG" for load in loop.loads):
        return f"{loop.count_bytes_in_flight() * kernel.threads * resident / 1024:.0f}"
    is_staged = loop.loads or any(own.opcode in WARPGROUP_MMA for own in loop.trip)
    return f"<{kernel.shared_bytes * resident / 1024:.0f}" if is_staged else ""


def list_cells(kernel: Kernel, loop: MainLoop | None) -> list[str]:
    occupancy = find_occupancy(kernel)
    cells = [str(kernel.code.registers), str(occupancy.blocks), f"{occupancy.share:.0%}"]
    if not loop:
        return cells + [""] * (len(COLUMNS) - len(cells))
    per_bytes, per_mma = (f"{own:.1f}" if own else "" for own in (loop.per_16_bytes, loop.per_mma))
    length = f"{'*' * loop.is_unrolled}{len(loop.trip)}"
    return [*cells, describe_flight(kernel, loop), length, per_bytes, str(find_limit(kernel) or ""), per_mma]


def join(cells: Sequence[str]) -> str:
    return "".join(cell.rjust(width) for cell, width in zip(cells, COLUMNS.values(), strict=True))


def print_kernel(kernel: Kernel, detail: int, is_judged: bool = True) -> bool:
    """Returns whether it passes every check. `detail` adds the main loop's opcodes at 1, and its code at 2."""
    loop = find_main_loop(kernel)
    settings = kernel.variant.rpartition(":")[2] if loop and kernel.variant != kernel.family else ""
    print(f"{join(list_cells(kernel, loop))}  {kernel.name} {settings}".rstrip())
    if loop and detail:
        print("        " + ", ".join(f"{count} {opcode}" for opcode, count in loop.count_opcodes().most_common()))
    if loop and detail > 1:
        print("\n".join(f"        {'>' if own in loop.loads else ' '} {own}" for own in loop.trip))
    complaints = [text for check in CHECKS if is_judged for text in check(kernel)[:MOST_COMPLAINTS]]
    for text in complaints:
        print(f"        MISSED: {text}")
    return not complaints


def print_heading(title: str) -> None:
    print(f"\n{title}\n{join(list(COLUMNS))}")
