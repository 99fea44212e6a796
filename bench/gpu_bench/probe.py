"""A probe is a small kernel in LLVM IR, together with what the PTX ISA says that it gives."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field

SHARED_BYTES = 16384
BARRIER = "  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n"
LANES = range(32)
MAP_KEYS = ("element_bytes", "columns", "box_rows", "box_columns", "swizzle_bytes")


@dataclass(frozen=True)
class Probe:
    name: str
    body: str
    """LLVM IR, which has %in, %out, @shared and the thread's index %t."""
    given: bytes
    expected: bytes
    threads: int = 32
    grid: tuple[int, int, int] = (1, 1, 1)
    since: int = 80
    """The first architecture that has its instructions."""
    attributes: str = ""
    maps: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """The values of MAP_KEYS, if %in or %out is a tensor map."""
    ptx: int = 80
    """The version of PTX that it needs on the architectures up to sm_90."""
    is_hopper_only: bool = False
    gpu_body: str = ""
    """LLVM has no intrinsic for wgmma, so the GPU gets this assembly where the emulator gets RLX's own call."""
    declarations: str = ""

    def runs_on(self, arch: str) -> bool:
        return arch == "sm_90" if self.is_hopper_only else int(arch.removeprefix("sm_")) >= self.since

    def list_flags(self, arch: str) -> list[str]:
        """For llc, whose default for a later architecture is the first version of PTX that has it."""
        version = [f"-mattr=+ptx{self.ptx}"] if int(arch.removeprefix("sm_")) <= 90 else []
        return [f"-mcpu={arch}{'a' * self.is_hopper_only}", *version]

    def declare(self, index: int, is_emulated: bool) -> str:
        if index not in self.maps:
            return "ptr addrspace(1)"
        if is_emulated:
            return f'ptr "rlx.tensor_map"="{",".join(map(str, self.maps[index]))}"'
        return 'ptr byval([128 x i8]) align 64 readonly "nvvm.grid_constant"'

    def module(self, is_emulated: bool = True) -> str:
        parameters = f"{self.declare(0, is_emulated)} %in, {self.declare(1, is_emulated)} %out"
        return f"""target triple = "nvptx64-nvidia-cuda"
@shared = internal addrspace(3) global [{SHARED_BYTES} x i8] undef, align 1024
{self.declarations}
define ptx_kernel void @probe({parameters}) convergent {self.attributes} {{
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
{self.body if is_emulated else self.gpu_body or self.body}
  ret void
}}
"""


def pack(kind: str, values: list[int]) -> bytes:
    """The kind must hold the values exactly."""
    if kind == "bf16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    if kind == "e4m3":
        words = [int.from_bytes(struct.pack("<f", value), "little") for value in values]
        return bytes(word and (word >> 24 & 0x80 | (word >> 20 & 0x7FF) - ((127 - 7) << 3)) for word in words)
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
