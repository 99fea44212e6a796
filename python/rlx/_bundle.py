"""Bundles as Python objects."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import require_extra
from ._report import Record

if TYPE_CHECKING:
    import torch

    from ._torch import CompiledModule


class Chunk(NamedTuple):
    """The tokens that one sequence has in a step."""

    tokens: int
    # How many it had before the step.
    start: int = 0
    # Its pages of the KV cache, from its first token on.
    pages: Sequence[int] = ()
    # Its slot of the recurrent state.
    slot: int = 0


class Bundle(Record):
    """A folder of compiled kernels, with the fields of its bundle.json as attributes."""

    def __init__(self, path: str | os.PathLike[str], model: object = None) -> None:
        self.path = Path(path)
        super().__init__(json.loads((self.path / "bundle.json").read_bytes()))
        # A config in memory has no weights.
        self._checkpoint = model if isinstance(model, str | os.PathLike) else None

    def __fspath__(self) -> str:
        return str(self.path)

    def load(
        self,
        weights: "str | os.PathLike[str] | Mapping[str, torch.Tensor] | None" = None,
        *,
        layer: int | None = None,
        entry: str | None = None,
        device: "torch.device | str | None" = None,
        group: Any = None,
    ) -> "CompiledModule":
        """Gives a PyTorch module that launches the kernels.

        Args:
            weights: A checkpoint folder, a Hub id, or tensors by name (default: the model that was compiled).
            layer: For a bundle of sites, the layer whose weights they take (default: the first that has them).
            entry: Which of the bundle's entries to run, if `layer` leaves several.
            device: A GPU, or "cpu" for the emulator (default: the current GPU, if there is one).
            group: For a sharded bundle, the process group of its ranks (default: all processes).
        """
        require_extra("loading a bundle", "torch", ["torch"])
        from . import _torch

        return _torch.load(self, self._checkpoint if weights is None else weights, layer, entry, device, group)


def find_current_arch() -> str | None:
    """That of PyTorch's current GPU, if the caller uses PyTorch and has one."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_available():
        return None
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    return str(gpu.gcnArchName).partition(":")[0] if torch.version.hip else f"sm_{gpu.major}{gpu.minor}"
