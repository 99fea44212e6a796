"""The control-flow graph of a kernel, and its loops."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from .instructions import JUMPS, Instruction

ENDS = {"EXIT", "RET", "BPT"}
INDIRECT_JUMPS = {"BRX", "BRXU"}


@dataclass(eq=False)
class Block:
    instructions: Sequence[Instruction]
    successors: list["Block"] = field(default_factory=list)
    detours: list["Block"] = field(default_factory=list)
    """Where it goes only for a subroutine, such as the slow path of a division, or when its warp has diverged."""


@dataclass(frozen=True)
class Loop:
    blocks: frozenset[Block]
    trip: list[Instruction]
    """The longest way once around. A loop inside it counts once."""


def reach(starts: Iterable[Block], step: Callable[[Block], Iterable[Block]]) -> set[Block]:
    found, pending = set(starts), list(starts)
    while pending:
        for block in step(pending.pop()):
            if block not in found:
                found.add(block)
                pending.append(block)
    return found


class Graph:
    def __init__(self, instructions: Sequence[Instruction], jump_tables: Mapping[int, Sequence[int]]) -> None:
        self.jump_tables = jump_tables
        indices = {own.address: index for index, own in enumerate(instructions)}
        starts = {0, len(instructions)}
        for index, own in enumerate(instructions):
            starts |= {indices[target] for target in self.list_targets(own)}
            # The wait for the kernel before ends its block, so that a block lies wholly on one side of it.
            if own.opcode in ENDS | JUMPS | INDIRECT_JUMPS or own.is_dependency_wait:
                starts.add(index + 1)
        self.blocks = [Block(instructions[start:end]) for start, end in pairwise(sorted(starts))]
        self.entry = self.blocks[0]
        self.link()

    def list_targets(self, instruction: Instruction) -> Sequence[int]:
        if instruction.opcode in INDIRECT_JUMPS:
            return self.jump_tables[instruction.address]
        return [int(instruction.operands[-1], 16)] if instruction.opcode in JUMPS else []

    def link(self) -> None:
        by_address = {block.instructions[0].address: block for block in self.blocks}
        for index, block in enumerate(self.blocks):
            last = block.instructions[-1]
            is_detour = last.opcode == "CALL" or (last.opcode == "BRA" and "DIV" in last.modifiers)
            (block.detours if is_detour else block.successors).extend(
                by_address[own] for own in self.list_targets(last)
            )
            is_conditional = bool(last.guard) or (last.opcode in ("BRA", "EXIT") and has_condition(last))
            if is_conditional or is_detour or last.opcode not in ENDS | JUMPS | INDIRECT_JUMPS:
                block.successors += self.blocks[index + 1 : index + 2]

    def list_before_wait(self) -> Iterator[Instruction]:
        """What some thread may run without having waited for the kernel before."""

        def step(block: Block) -> list[Block]:
            last = block.instructions[-1]
            return [] if last.is_dependency_wait and not last.guard else block.successors + block.detours

        reached = reach([self.entry], step)
        return (own for block in self.blocks if block in reached for own in block.instructions)

    @cached_property
    def order(self) -> dict[Block, int]:
        """The ranks in reverse postorder, without detours. Only the edges that close a loop lead to no higher rank."""
        finished, seen, stack = [], {self.entry}, [(self.entry, iter(self.entry.successors))]
        while stack:
            block, rest = stack[-1]
            if following := next((own for own in rest if own not in seen), None):
                seen.add(following)
                stack.append((following, iter(following.successors)))
            else:
                finished.append(block)
                stack.pop()
        return {block: rank for rank, block in enumerate(reversed(finished))}

    @cached_property
    def loops(self) -> list[Loop]:
        predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for following in block.successors:
                predecessors[following].append(block)
        return [
            self.build_loop(header, latches, predecessors)
            for header, rank in self.order.items()
            if (latches := [own for own in predecessors[header] if self.order[own] >= rank])
        ]

    def build_loop(self, header: Block, latches: list[Block], predecessors: dict[Block, list[Block]]) -> Loop:
        rank = self.order[header]
        body = reach(
            latches, lambda own: [] if own is header else (p for p in predecessors[own] if self.order[p] >= rank)
        )
        ways: dict[Block, list[Instruction]] = {}
        for block in sorted(body, key=self.order.__getitem__):
            before = [ways[own] for own in predecessors[block] if own in ways]
            ways[block] = [*max(before, key=len, default=[]), *block.instructions]
        return Loop(frozenset(body), max((ways[latch] for latch in latches), key=len))


def has_condition(jump: Instruction) -> bool:
    """Besides its guard, a jump may have a predicate among its operands."""
    return any(own.lstrip("!").startswith(("P", "UP")) for own in jump.operands)
