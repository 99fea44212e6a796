"""The CUDA prototypes that were written for this project, which are a yardstick and no part of it."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .assembler import MachineCode, ToolError, assemble, call, count_cores
from .kernels import Argument, Kernel, Role

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("RLX_SHARED_DATA", ROOT.parent / "shared/data")).parent / "hopper"
BITS = {"bf16": 16, "fp8": 8, "int4": 4}


@dataclass(frozen=True)
class Prototype:
    file: str
    settings: tuple[int, ...]
    """The arguments of the kernel's template."""
    blocks: int
    threads: int
    dynamic_shared_bytes: int = 0
    format: str = "bf16"

    def matches(self, code: MachineCode) -> bool:
        mangled = "".join(f"L?{own}E" for own in self.settings)
        return f"{self.file}KernelI{mangled}E" in code.name.replace("Li", "L?").replace("Lb", "L?")

    def describe(self, code: MachineCode, rows: int, is_decode: bool) -> Kernel:
        is_attention = self.file in ("decode", "prefill")
        # A product takes its input and then its weight. An attention takes queries, keys and values.
        streamed = [Role.CACHE] * 2 if is_attention else [Role.MATRIX]
        return Kernel(
            name=f"prototype {self.file}.cu",
            family="attention" if is_attention else "prototype",
            variant=",".join(map(str, self.settings)),
            code=code,
            arguments=tuple(Argument("", role, self.format) for role in [Role.OTHER, *streamed]),
            blocks=self.blocks,
            threads=self.threads,
            shared_bytes=code.static_shared_bytes + self.dynamic_shared_bytes,
            rows=rows,
            is_decode=is_decode,
        )


def choose(weights: str, rows: int, is_decode: bool) -> list[Prototype]:
    """Those for a step of Llama-3.1-8B, as the prototypes' own benchmark launches them on a 4096 x 4096 weight."""
    found = []
    if rows <= 16 and weights in BITS:
        tiles = 2 if weights == "int4" or rows > 8 else 1
        found.append(Prototype("stream", (BITS[weights], -(-rows // 8), tiles, 4), 256 // tiles, 256, format=weights))
    if weights != "bf16":
        return found
    if not is_decode:
        return [
            Prototype("gemm", (256, 4, 2, 1), 132, 384, 230464),
            Prototype("prefill", (1, 1), 32 * rows // 128, 384, 164992),
        ]
    if rows > 16:
        found.append(Prototype("skinny", (64, 1), 128, 160, 132224))
    return [*found, Prototype("decode", (3,), 8 * rows * (16 if rows == 1 else 1), 128, 99328)]


def find_obstacle() -> str | None:
    if not FOLDER.is_dir():
        return f"there is no {FOLDER}"
    return None if shutil.which("nvcc") else "nvcc is not on the PATH"


def translate(file: str) -> str:
    with tempfile.NamedTemporaryFile("r", suffix=".ptx") as result:
        flags = ["-std=c++17", "-O3", "-arch=sm_90a", "-w", "-Xcompiler=-Wno-narrowing", "-ptx"]
        call("nvcc", *flags, FOLDER / f"{file}.cu", "-o", result.name)
        return Path(result.name).read_text()


def build(prototypes: list[Prototype]) -> dict[Prototype, MachineCode]:
    files = sorted({own.file for own in prototypes})
    with ThreadPoolExecutor(count_cores()) as pool:
        modules = dict(zip(files, assemble(list(pool.map(translate, files))), strict=True))
    found = {own: code for own in prototypes for code in modules[own.file] if own.matches(code)}
    if missing := [own for own in prototypes if own not in found]:
        raise ToolError(f"{missing[0].file}.cu has no kernel for {missing[0].settings}")
    return found
