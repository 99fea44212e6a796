"""Puts weights on a device, as the kernels read them."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch

from .._errors import Error
from .._models import is_hub_id
from .._runtime import Checkpoint
from .collectives import Ranks
from .entries import DTYPES, Buffer, align


def _open(source: str | os.PathLike[str], ranks: Ranks) -> Checkpoint:
    folder = Path(source).expanduser()
    if is_hub_id(source):
        from .. import _hub

        folder, _ = _hub.fetch_checkpoint(str(source))
    return Checkpoint(folder, ranks.tp, ranks.ep, ranks.rank)


def _read(checkpoint: Checkpoint, names: Sequence[str], buffers: Sequence[Buffer]) -> Iterator[torch.Tensor]:
    """One weight at a time, so that the host never holds a whole model."""
    parts = {}
    for name, buffer in zip(names, buffers, strict=True):
        # The scales of a weight follow its values.
        if name not in parts:
            parts = {name + part.name: part for part in checkpoint.read(name)}
        part = parts[name]
        if part.format != buffer.type and not {part.format, buffer.type} <= DTYPES.keys():
            raise Error(f"{name}: the checkpoint has {part.format}, but the bundle was compiled for {buffer.type}")
        tensor = torch.frombuffer(bytearray(part.data), dtype=DTYPES.get(part.format, torch.uint8))
        if tensor.numel() != buffer.rows * buffer.columns:
            raise Error(
                f"{name}: the checkpoint has {tensor.numel()} values, but the bundle was compiled for another size"
            )
        yield tensor


def _look_up(tensors: Mapping[str, torch.Tensor], name: str, buffer: Buffer) -> torch.Tensor:
    tensor = tensors.get(name, tensors.get(f"{name}.weight"))
    if tensor is None:
        raise Error(f"weights: there is no tensor '{name}' or '{name}.weight'")
    if buffer.dtype == torch.uint8 and tensor.element_size() == 1:
        tensor = tensor.view(torch.uint8)
    if tensor.dtype != buffer.dtype and not (tensor.is_floating_point() and buffer.dtype.is_floating_point):
        raise Error(f"{name}: expected {buffer.type}, as {buffer.dtype}, but got {tensor.dtype}")
    shape = tensor.squeeze().shape or (1,)
    if math.prod(shape) != buffer.rows * buffer.columns or buffer.columns not in (1, shape[-1]):
        raise Error(f"{name}: expected {buffer.rows} x {buffer.columns} values, but got shape {tuple(tensor.shape)}")
    return tensor.detach()


def load_weights(
    buffers: Sequence[Buffer],
    renamed: Mapping[str, str],
    source: str | os.PathLike[str] | Mapping[str, torch.Tensor] | None,
    ranks: Ranks,
    device: torch.device,
) -> list[torch.Tensor]:
    """Each as bytes, which casting a module that holds them leaves alone."""

    def rename(buffer: Buffer) -> str:
        # A weight that the graph names twice has a second buffer.
        name = re.sub(r"#\d+", "", buffer.name)
        weight, dot, suffix = name.rpartition(".")
        return renamed.get(name) or renamed.get(weight, weight) + dot + suffix

    if not buffers:
        return []
    if source is None:
        raise Error("weights: give a checkpoint or tensors, since the bundle was not compiled from a checkpoint here")
    names = [rename(it) for it in buffers]
    tensors = (
        (_look_up(source, *it) for it in zip(names, buffers, strict=True))
        if isinstance(source, Mapping)
        else _read(_open(source, ranks), names, buffers)
    )
    placed = (
        tensor.to(device, buffer.dtype).contiguous().view(-1).view(torch.uint8)
        for tensor, buffer in zip(tensors, buffers, strict=True)
    )
    return [align(it) for it in placed]
