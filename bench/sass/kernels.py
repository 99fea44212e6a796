"""A kernel's machine code, together with what its launch and its arguments are."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from .assembler import MachineCode, ToolError, assemble

Json = dict[str, Any]
BATCH_TABLES = {"positions", "pages", "sequences", "starts", "counts"}


class Role(Enum):
    MATRIX = "the values or codes of a weight matrix"
    WEIGHT = "any other weight, such as scales"
    CACHE = "the KV cache"
    TABLE = "a table of the batch, which the host writes"
    OTHER = "what an earlier kernel may write"


@dataclass(frozen=True)
class Argument:
    name: str
    role: Role
    format: str = ""


@dataclass(frozen=True)
class Kernel:
    name: str
    family: str
    variant: str
    code: MachineCode
    arguments: tuple[Argument, ...]
    blocks: int
    threads: int
    shared_bytes: int
    rows: int
    """The tokens of the step."""
    is_decode: bool
    is_dependent: bool = False

    @property
    def is_attention(self) -> bool:
        return self.family.startswith("attention")

    @property
    def is_for_experts(self) -> bool:
        return self.name.startswith(f"{self.family}_experts_")

    @property
    def streamed(self) -> frozenset[int]:
        """The arguments whose bytes the main loop is there to read. Only a GEMM or an attention has any."""
        if not self.variant or self.family == "finish":
            return frozenset()
        role = Role.CACHE if self.is_attention else Role.MATRIX
        return frozenset(index for index, own in enumerate(self.arguments) if own.role == role)


def find_role(buffer: Json) -> Role:
    suffix = buffer["name"].rsplit(".", 1)[-1]
    if buffer["kind"] == "weight":
        is_vector = math.prod(buffer["shape"][:-1]) == 1
        return Role.WEIGHT if is_vector or suffix in ("scales", "zeros", "global_scale") else Role.MATRIX
    if buffer["kind"] == "cache":
        return Role.CACHE
    return Role.TABLE if buffer["kind"] == "input" and suffix in BATCH_TABLES else Role.OTHER


def describe_argument(buffers: list[Json]) -> Argument:
    """Launches share a kernel, so one argument stands for several buffers."""
    roles = {find_role(buffer) for buffer in buffers}
    return Argument(buffers[0]["name"], roles.pop() if len(roles) == 1 else Role.OTHER, buffers[0]["type"])


def describe(bundle: Json, kernel: Json, code: MachineCode) -> Kernel:
    launches = [launch for launch in bundle["launches"] if launch["kernel"] == kernel["name"]]
    columns = zip(*(launch["arguments"] for launch in launches), strict=True)
    return Kernel(
        name=kernel["name"],
        family=kernel["family"],
        variant=kernel["variant"] or "",
        code=code,
        arguments=tuple(describe_argument([bundle["buffers"][index] for index in column]) for column in columns),
        blocks=math.prod(launches[0]["grid"]),
        threads=math.prod(launches[0]["block"]),
        shared_bytes=max(kernel["shared_bytes"], kernel.get("dynamic_shared_bytes", 0)),
        rows=bundle["rows"],
        is_decode=bundle["rows"] == bundle["sequences"],
        is_dependent=any(launch.get("dependent") for launch in launches),
    )


def read_bundle(folder: Path) -> Json:
    try:
        bundle: Json = json.loads((folder / "bundle.json").read_text())
    except (OSError, ValueError) as error:
        raise ToolError(f"{folder} is not a bundle: {error}") from None
    if not bundle["arch"].startswith("sm_"):
        raise ToolError(f"{folder} is for {bundle['arch']}, which is not an NVIDIA GPU")
    return bundle


def load_bundles(folders: Sequence[Path]) -> list[list[Kernel]]:
    """The kernels of each bundle, in the order of their first launches."""
    bundles = [read_bundle(folder) for folder in folders]
    listed = [[own for own in bundle["kernels"] if own["file"]] for bundle in bundles]
    files = [folder / own["file"] for folder, kernels in zip(folders, listed, strict=True) for own in kernels]
    modules = iter(assemble([file.read_text() for file in files]))
    return [
        [describe(bundle, own, next(modules)[0]) for own in kernels]
        for bundle, kernels in zip(bundles, listed, strict=True)
    ]
