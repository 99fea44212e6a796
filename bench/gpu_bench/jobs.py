"""What the supervisor asks of a worker, and what it gets back."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Json = dict[str, Any]

# The peers that an aim may name. A name also stands for those that start with it.
COPY = "a copy"
BOUND = "its bound"
PUBLISHED = "the published kernel"
CUBLAS = "cuBLAS"
SCALED_MM = "torch._scaled_mm"
CUDNN = "cuDNN"
FLASH = "FlashAttention-2"
LIBRARIES = "PyTorch's libraries"


class Status(StrEnum):
    OK = "ok"
    WRONG = "WRONG"
    FAILED = "FAILED"
    HUNG = "HUNG"
    SKIPPED = "SKIPPED"


@dataclass(frozen=True)
class Job:
    section: str
    """`probes`, `checks` or `timings`."""
    entry: Json
    """From kit.json."""

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def families(self) -> frozenset[str]:
        return frozenset(self.entry.get("families", ()))


@dataclass
class Result:
    status: Status
    detail: str = ""
    us: float | None = None
    bytes: float = 0
    flops: float = 0
    rivals: dict[str, float] = field(default_factory=dict)
    """Their microseconds."""
    absent: dict[str, str] = field(default_factory=dict)
    """The rivals that could not be timed, with the reasons."""
    spoils_worker: bool = False
    """The context of the GPU may be unusable now."""


def summarize(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return " ".join(lines[:2])[:300] or type(error).__name__
