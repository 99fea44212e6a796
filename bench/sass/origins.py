"""Follows the parameters of a kernel from constant memory, through registers, to the addresses that it uses."""

import re
import struct
from typing import NamedTuple

from .cubin import Parameters
from .flow import Graph
from .instructions import REGISTER, Instruction

# On sm_90, constant memory holds the generic address of the parameters here. A tensor map is named by its address.
PARAMETER_WINDOW = 0x198
CONSTANT = re.compile(r"c\[0x0\]\[(?:(U?R\w+)\+?)?(-?0x[0-9a-f]+)?\]")
IMMEDIATE = re.compile(r"-?0x[0-9a-f]+")
COPIES = {"MOV", "UMOV", "R2UR", "SEL", "USEL"}
SUMS = {"IADD3", "UIADD3", "VIADD"}


class Origin(NamedTuple):
    kind: str
    """`pointer` into the buffer of a parameter, `window` at an offset among the parameters, `number` or `other`."""
    number: int = 0


Value = frozenset[Origin]
"""All that a register may hold."""
State = dict[str, Value]
OTHER: Value = frozenset([Origin("other")])
# An offset among the parameters that could not be followed.
ANYWHERE = -1


class Registers:
    """The registers within one block. What was written under a guard is seen exactly under the same guard."""

    def __init__(self, state: State, parameters: Parameters) -> None:
        self.state, self.parameters = dict(state), parameters
        self.guarded: dict[str, State] = {}

    def read(self, register: str, guard: str) -> Value:
        return self.guarded.get(guard, {}).get(register) or self.state.get(register, OTHER)

    def write(self, register: str, guard: str, value: Value) -> None:
        opposite = guard[1:] if guard.startswith("!") else f"!{guard}"
        otherwise = self.read(register, opposite) if guard else value
        for known in self.guarded.values():
            known.pop(register, None)
        if guard:
            self.guarded.setdefault(guard, {})[register] = value
            self.guarded.setdefault(opposite, {})[register] = otherwise
        if (either := value | otherwise) == OTHER:
            self.state.pop(register, None)
        else:
            self.state[register] = either

    def read_constant(self, index: str | None, offset: int, guard: str) -> Value:
        indices = self.evaluate(index or "RZ", guard)
        if any(own.kind != "number" for own in indices):
            return frozenset(Origin("pointer", index) for index in self.parameters.pointers) or OTHER
        found: set[Origin] = set()
        for at in (offset + own.number for own in indices):
            parameter = self.parameters.find(at - self.parameters.base)
            if parameter is not None and parameter in self.parameters.pointers:
                found.add(Origin("pointer", parameter))
            else:
                found |= {Origin("window")} if at == PARAMETER_WINDOW else OTHER
        return frozenset(found)

    def evaluate(self, operand: str, guard: str) -> Value:
        if operand in ("RZ", "URZ"):
            return frozenset([Origin("number")])
        if IMMEDIATE.fullmatch(operand):
            return frozenset([Origin("number", int(operand, 16))])
        if constant := CONSTANT.search(operand):
            return self.read_constant(constant[1], int(constant[2] or "0", 16), guard)
        if register := REGISTER.search(operand):
            value = self.read(register[0], guard)
            return value if register[0] == operand else combine([value])
        return OTHER

    def compute(self, instruction: Instruction) -> Value:
        opcode, modifiers = instruction.opcode, instruction.modifiers
        if opcode in ("LDC", "ULDC", "LDCU"):
            return self.evaluate(instruction.sources[0], instruction.guard)
        # Memory holds data and indices, but no pointers.
        if instruction.is_mma or any(own.startswith(("[", "desc[")) for own in instruction.sources):
            return OTHER
        operands = [own for own in instruction.sources if not own.lstrip("!").startswith(("P", "UP"))]
        if opcode == "HFMA2" and operands[:2] == ["-RZ", "RZ"] and len(operands) == 4:
            return read_halves(operands[2], operands[3])
        values = [self.evaluate(own, instruction.guard) for own in operands]
        if opcode == "IMAD" and operands[:2] == ["RZ", "RZ"] and "X" not in modifiers:
            return values[2]
        if opcode == "IMAD" and "IADD" in modifiers:
            return add([values[0], values[2]])
        if opcode in COPIES:
            return frozenset().union(*values)
        return add(values) if opcode in SUMS and "X" not in modifiers else combine(values)

    def run(self, instruction: Instruction) -> None:
        if instruction.results:
            value = self.compute(instruction)
            for register in instruction.results:
                self.write(register, instruction.guard, value)
                value = combine([value])
        for guard in [own for own in self.guarded if instruction.may_write_predicate(own.lstrip("!"))]:
            del self.guarded[guard]

    def resolve(self, instruction: Instruction) -> frozenset[int]:
        found: set[int] = set()
        for register in REGISTER.findall(instruction.global_address or ""):
            for kind, number in self.read(register, instruction.guard):
                if kind == "pointer":
                    found.add(number)
                elif kind == "window":
                    index = self.parameters.find(number)
                    found |= set(range(len(self.parameters.extents))) if index is None else {index}
        return frozenset(found)


def read_halves(high: str, low: str) -> Value:
    """To spare the integer unit, ptxas may write a number as a pair of f16."""
    try:
        return frozenset([Origin("number", *struct.unpack("<i", struct.pack("<ee", float(low), float(high))))])
    except (ValueError, OverflowError):
        return OTHER


def combine(values: list[Value]) -> Value:
    """Any arithmetic on a pointer stays in its buffer."""
    found = {own for value in values for own in value if own.kind == "pointer"}
    if any(own.kind == "window" for value in values for own in value):
        found.add(Origin("window", ANYWHERE))
    return frozenset(found) or OTHER


def add(values: list[Value]) -> Value:
    """The start of the window plus known numbers is a known offset. Loops make other sums, so those are dropped."""
    start = frozenset([Origin("window")])
    rest = [value for value in values if value != start]
    if len(rest) != len(values) - 1 or any(own.kind != "number" for value in rest for own in value):
        return combine(values)
    offsets = {0}
    for value in rest:
        offsets = {offset + own.number for offset in offsets for own in value}
    return frozenset(Origin("window", offset) for offset in offsets)


def merge(first: State, second: State) -> State:
    return {register: first.get(register, OTHER) | second.get(register, OTHER) for register in first | second}


def trace_accesses(graph: Graph, parameters: Parameters) -> dict[Instruction, frozenset[int]]:
    """An empty set stands for an address that comes from no parameter."""
    accesses: dict[Instruction, frozenset[int]] = {}
    states, pending = {graph.entry: State()}, {graph.entry}
    while pending:
        block = min(pending, key=lambda own: graph.order.get(own, -1))
        pending.remove(block)
        registers = Registers(states[block], parameters)
        for instruction in block.instructions:
            if instruction.global_address:
                accesses[instruction] = registers.resolve(instruction)
            registers.run(instruction)
        for following in block.successors + block.detours:
            known = states.get(following)
            state = registers.state if known is None else merge(known, registers.state)
            if state != known:
                states[following] = state
                pending.add(following)
    return accesses
