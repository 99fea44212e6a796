"""Reads the code, the parameters and the jump tables of kernels from the ELF file that ptxas writes."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

# The attributes of a kernel, under the names that nvdisasm prints.
EIATTR_PARAM_CBANK, EIATTR_KPARAM_INFO, EIATTR_INDIRECT_BRANCH_TARGETS = 0x0A, 0x17, 0x34
EIFMT_SVAL = 4


@dataclass(frozen=True)
class Parameters:
    base: int
    """Where the parameters start in constant bank 0."""
    extents: tuple[range, ...]
    """The bytes of each, from the base."""

    @property
    def pointers(self) -> list[int]:
        return [index for index, extent in enumerate(self.extents) if len(extent) == 8]

    def find(self, offset: int) -> int | None:
        return next((index for index, extent in enumerate(self.extents) if offset in extent), None)


@dataclass(frozen=True)
class Entry:
    binary: bytes
    parameters: Parameters
    jump_tables: dict[int, tuple[int, ...]]
    """For the address of each indirect jump, where it may go."""


def read_sections(elf: bytes) -> dict[str, bytes]:
    [table] = struct.unpack_from("<Q", elf, 0x28)
    size, count, names = struct.unpack_from("<HHH", elf, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", elf, table + index * size) for index in range(count)]
    strings = elf[headers[names][1] :][: headers[names][2]]
    return {strings[at : strings.index(0, at)].decode(): elf[start : start + length] for at, start, length in headers}


def list_attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(info):
        form, key, size = struct.unpack_from("<BBH", info, at)
        end = at + 4 + (size if form == EIFMT_SVAL else 0)
        yield key, info[at + 4 : end]
        at = end


def read_parameters(info: bytes) -> Parameters:
    base, extents = 0, {}
    for key, value in list_attributes(info):
        if key == EIATTR_PARAM_CBANK:
            [base] = struct.unpack_from("<H", value, 4)
        elif key == EIATTR_KPARAM_INFO:
            ordinal, offset, flags = struct.unpack_from("<HHI", value, 4)
            extents[ordinal] = range(offset, offset + (flags >> 18))
    return Parameters(base, tuple(extents[ordinal] for ordinal in sorted(extents)))


def read_jump_tables(info: bytes) -> dict[int, tuple[int, ...]]:
    tables = {}
    for key, value in list_attributes(info):
        while key == EIATTR_INDIRECT_BRANCH_TARGETS and value:
            jump, count = struct.unpack_from("<I4xI", value)
            tables[jump], value = struct.unpack_from(f"<{count}I", value, 12), value[12 + 4 * count :]
    return tables


def read_kernels(elf: bytes) -> dict[str, Entry]:
    sections = read_sections(elf)
    names = [name.removeprefix(".text.") for name in sections if name.startswith(".text.")]
    infos = {name: sections[f".nv.info.{name}"] for name in names}
    return {
        name: Entry(sections[f".text.{name}"], read_parameters(info), read_jump_tables(info))
        for name, info in infos.items()
    }
