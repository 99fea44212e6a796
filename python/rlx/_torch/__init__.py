"""Bundles as PyTorch modules."""

import os
from collections.abc import Mapping
from typing import Any

import torch

from .._bundle import Bundle
from .._errors import Error
from .collectives import Ranks
from .entries import choose_entry
from .modules import CompiledModel, CompiledModule
from .program import Program
from .weights import load_weights

__all__ = ["CompiledModel", "CompiledModule", "load"]


def _choose_device(named: torch.device | str | None, arch: str) -> torch.device:
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if named is None else named)
    if device.type == "cpu":
        return torch.device("cpu")
    if device.type != "cuda" or not torch.cuda.is_available():
        raise Error(f"device: cannot run on '{device}'; give a GPU that PyTorch sees, or 'cpu' for the emulator")
    if arch.startswith("gfx") != bool(torch.version.hip):
        raise Error(f"device: the bundle is for {arch}, which '{device}' is not; compile it for this GPU")
    return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)


def load(
    bundle: Bundle,
    weights: str | os.PathLike[str] | Mapping[str, torch.Tensor] | None,
    layer: int | None,
    entry_name: str | None,
    device: torch.device | str | None,
    group: Any,
) -> CompiledModule:
    entry, renamed = choose_entry(bundle.to_dict(), layer, entry_name)
    ranks = Ranks(getattr(bundle, "tp", 1), getattr(bundle, "ep", 1), group)
    program = Program.get(bundle, entry, _choose_device(device, bundle.arch), ranks)
    tensors = load_weights(entry.weights, renamed, weights, ranks, program.device)
    return (CompiledModel if entry.is_model else CompiledModule)(program, tensors)
