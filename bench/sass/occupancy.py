"""How many blocks of a kernel a multiprocessor holds."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .kernels import Kernel

DEVICES = Path(__file__).resolve().parents[2] / "data/devices"
WARP_THREADS = 32
# Each of the four schedulers has its own registers, which it gives to a warp in units of 256.
SCHEDULERS, SCHEDULER_REGISTERS, REGISTER_UNIT = 4, 16384, 256
RESERVED_SHARED_BYTES, SHARED_UNIT = 1024, 128


class Capacity(NamedTuple):
    warps: int
    blocks: int
    shared_kib: int


CAPACITIES = {
    "sm_80": Capacity(64, 32, 164),
    "sm_86": Capacity(48, 16, 100),
    "sm_89": Capacity(48, 24, 100),
    "sm_90": Capacity(64, 32, 228),
    "sm_100": Capacity(64, 32, 228),
    "sm_120": Capacity(48, 24, 100),
    "sm_121": Capacity(48, 24, 100),
}


class Occupancy(NamedTuple):
    blocks: int
    """The most that fit."""
    share: float
    """Of the warps that a multiprocessor can hold."""
    resident: float
    """The blocks on an average multiprocessor, which are fewer if the grid is small."""


@cache
def count_multiprocessors(arch: str) -> int | None:
    """Those of the device that stands for the architecture."""
    devices = (tomllib.loads(path.read_text()) for path in DEVICES.glob("*.toml"))
    return next((own["multiprocessors"] for own in devices if own["arch"] == arch and own.get("stands_for_arch")), None)


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def find_occupancy(kernel: Kernel) -> Occupancy:
    arch = kernel.code.arch.rstrip("af")
    capacity, warps = CAPACITIES[arch], -(-kernel.threads // WARP_THREADS)
    by_registers = SCHEDULER_REGISTERS // round_up(kernel.code.registers * WARP_THREADS, REGISTER_UNIT) * SCHEDULERS
    by_shared = 1024 * capacity.shared_kib // round_up(kernel.shared_bytes + RESERVED_SHARED_BYTES, SHARED_UNIT)
    blocks = min(capacity.blocks, min(capacity.warps, by_registers) // warps, by_shared)
    multiprocessors = count_multiprocessors(arch)
    resident = min(blocks, kernel.blocks / multiprocessors) if multiprocessors else blocks
    return Occupancy(blocks, blocks * warps / capacity.warps, resident)
