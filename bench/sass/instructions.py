"""One line of nvdisasm's listing: which registers it writes and reads, and which global memory it touches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

INSTRUCTION_BYTES = 16
LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@(!?U?P\w+)\s+)?([\w.]+)\s*([^;]*);")
REGISTER = re.compile(r"\bU?R\d+")
PREDICATE = re.compile(r"U?P[0-6T]")

JUMPS = {"BRA", "CALL"}
WARP_MMA = {"HMMA", "QMMA", "IMMA"}
WARPGROUP_MMA = {"HGMMA", "QGMMA", "IGMMA"}
# These may start with a register, but only read it.
READ_ONLY = {"BAR", "BRX", "BRXU", "CALL", "FCHK", "NANOSLEEP", "R2P", "RET", "UR2UP", "WARPSYNC"}
GLOBAL_READS = {"LD", "LDG", "LDGSTS", "UTMALDG", "UTMAPF", "UBLKPF", "CCTL"}
GLOBAL_WRITES = {"ST", "STG", "ATOM", "ATOMG", "RED", "REDG", "UTMASTG", "UTMAREDG"}
BULK_COPIES = {"UBLKCP", "UBLKRED"}


@dataclass(frozen=True, eq=False)
class Instruction:
    address: int
    guard: str
    """Such as `P0` or `!P0`, and empty if the instruction always runs."""
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]

    def __str__(self) -> str:
        guard = f"@{self.guard} " if self.guard else ""
        return f"{self.address:#06x}: {guard}{'.'.join([self.opcode, *self.modifiers])} {', '.join(self.operands)}"

    @property
    def is_mma(self) -> bool:
        return self.opcode in WARP_MMA or self.opcode in WARPGROUP_MMA

    @property
    def is_dependency_wait(self) -> bool:
        """This is what `griddepcontrol.wait` becomes."""
        return self.opcode == "ACQBULK"

    @property
    def width(self) -> int:
        """The bytes that a load or a store moves for one thread."""
        sizes = {"128": 16, "64": 8, "U16": 2, "S16": 2, "U8": 1, "S8": 1}
        return next((sizes[own] for own in self.modifiers if own in sizes), 4)

    @cached_property
    def result_index(self) -> int | None:
        """The operand that names the first register written. Predicate results may come before it."""
        if self.opcode in READ_ONLY or self.opcode.endswith("SETP") or self.opcode == "HSETP2":
            return None
        if "PHASECHK" in self.modifiers:
            return None
        index = next((i for i, own in enumerate(self.operands) if not PREDICATE.fullmatch(own)), None)
        return index if index is not None and re.fullmatch(r"U?R(\d+|Z)", self.operands[index]) else None

    def count_results(self) -> int:
        if self.opcode in WARPGROUP_MMA:
            return int(self.modifiers[0].split("x")[1]) // (4 if self.modifiers[1] == "F16" else 2)
        if self.opcode in WARP_MMA:
            return 2 if self.modifiers[1] == "F16" else 4
        if self.opcode == "LDSM":
            return int(self.modifiers[-1]) if self.modifiers[-1] in ("2", "4") else 1
        if "WIDE" in self.modifiers or (self.opcode == "CS2R" and "32" not in self.modifiers):
            return 2
        return max(self.width // 4, 1)

    @cached_property
    def results(self) -> list[str]:
        if self.result_index is None or (first := self.operands[self.result_index]).endswith("Z"):
            return []
        bank = first.rstrip("0123456789")
        return [f"{bank}{int(first[len(bank) :]) + offset}" for offset in range(self.count_results())]

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return self.operands if self.result_index is None else self.operands[self.result_index + 1 :]

    @cached_property
    def named_registers(self) -> list[str]:
        """The registers that it reads. Of a run of registers, only the first is named."""
        return REGISTER.findall(" ".join(self.sources))

    def may_write_predicate(self, name: str) -> bool:
        """Predicate results come first, or else right after the register result."""
        if self.opcode in ("R2P", "UR2UP"):
            return True
        if self.result_index is None:
            return name in self.operands[:2]
        carries = self.sources[:2] if self.sources and PREDICATE.fullmatch(self.sources[0]) else ()
        return name in self.operands[: self.result_index] or name in carries

    @property
    def writes_global(self) -> bool:
        return self.opcode in GLOBAL_WRITES or (self.opcode in BULK_COPIES and self.modifiers[0] == "G")

    @cached_property
    def global_address(self) -> str | None:
        """The expression for the global address or the tensor map, if there is one. Generic addresses count too."""
        is_bulk = self.opcode in BULK_COPIES and "G" in self.modifiers[:2]
        if not (is_bulk or self.opcode in GLOBAL_READS or self.opcode in GLOBAL_WRITES):
            return None
        # A cache policy is written `desc[UR4]`, either alone or in front of the address.
        operands = [re.sub(r"desc\[\w+\]", "", own) for own in self.operands]
        addresses = [own for own in operands if own.startswith("[")]
        if not addresses:
            return None
        return addresses[self.modifiers.index("G") if is_bulk else -1]


def parse(lines: Sequence[str]) -> list[Instruction]:
    """Addresses and the targets of jumps are made to count from the first line."""
    found, matches = [], [match.groups("") for line in lines if (match := LINE.search(line))]
    start = int(matches[0][0], 16)
    for address, guard, name, rest in matches:
        opcode, *modifiers = name.split(".")
        operands = tuple(own.strip() for own in rest.replace(".reuse", "").split(",") if own.strip())
        if opcode in JUMPS or opcode == "BSSY":
            operands = (*operands[:-1], hex(int(operands[-1], 16) - start))
        guard = "" if guard == "PT" else guard
        found.append(Instruction(int(address, 16) - start, guard, opcode, tuple(modifiers), operands))
    return found
