"""Loads a bundle as an engine would, with a tensor of bytes for each buffer."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .driver import Driver

Json = dict[str, Any]
TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i32": torch.int32,
    "fp8": torch.float8_e4m3fn,
}


class Bundle:
    def __init__(self, folder: Path, driver: Driver) -> None:
        self.json: Json = json.loads((folder / "bundle.json").read_text())
        self.buffers: list[Json] = self.json["buffers"]
        self.driver = driver
        self.functions = {own["name"]: driver.load(folder / own["file"], own["name"]) for own in self.json["kernels"]}

    def draw_values(self, buffer: Json, device: str, below: int, spread: float) -> Tensor:
        name, shape, element = buffer["name"], buffer["shape"], buffer["type"].split("/")[0]
        count = buffer["bytes"] // 4
        if buffer["kind"] == "constant":
            return torch.tensor(buffer["values"], dtype=torch.float32)
        if buffer["kind"] in ("output", "scratch"):
            # NaNs, in every format.
            return torch.full([buffer["bytes"] * (buffer["kind"] == "output")], 255, dtype=torch.uint8)
        if name.endswith(".positions"):
            run = self.json["rows"] // self.json["sequences"]
            return (torch.arange(count) % run + self.json["context"] - run).int()
        if name.endswith(".pages"):
            return torch.randperm(count).int()
        if element == "i32":
            return ((torch.arange(count) + torch.randint(below, [1])) % below).int()
        if element not in TYPES:
            return torch.randint(256, [buffer["bytes"]], dtype=torch.uint8)
        if name.endswith(".scales"):
            return (0.5 + torch.rand(shape, device=device)).to(TYPES[element])
        return (spread * torch.randn(shape, device=device)).to(TYPES[element])

    def draw(self, device: str = "cpu", below: int = 1, spread: float = 1) -> list[Tensor]:
        """The bytes of each buffer, and last those of the scratch."""
        values = [self.draw_values(buffer, device, below, spread) for buffer in self.buffers]
        scratch = torch.full([self.json["scratch_bytes"]], 255, dtype=torch.uint8)
        return [own.to(device).flatten().view(torch.uint8) for own in [*values, scratch]]

    def launch(self, addresses: Sequence[int], stream: int = 0) -> None:
        """`addresses` are those of what `draw` gives."""
        placed = [
            addresses[-1] + buffer["offset"] if buffer["kind"] == "scratch" else address
            for buffer, address in zip(self.buffers, addresses, strict=False)
        ]
        for launch in self.json["launches"]:
            arguments = [placed[index] for index in launch["arguments"]]
            self.driver.launch(self.functions[launch["kernel"]], launch["grid"], launch["block"][0], arguments, stream)

    def view(self, data: Sequence[Tensor], index: int) -> Tensor:
        """The values of a buffer, before any scales."""
        buffer = self.buffers[index]
        element = buffer["type"].split("/")[0]
        if element == "int4":
            nibbles = torch.stack([data[index] & 15, data[index] >> 4], -1).int()
            return ((nibbles ^ 8) - 8).view(buffer["shape"])
        return data[index].view(TYPES[element]).view(buffer["shape"])

    def decode(self, data: Sequence[Tensor], index: int) -> Tensor:
        """The numbers that a buffer stands for, in float64. Groups and blocks are of 128."""
        values, format = self.view(data, index).double(), self.buffers[index]["type"]
        if "/" not in format:
            return values
        scales = self.view(data, index + 1).double().repeat_interleave(128, 1)
        scales = scales.repeat_interleave(128 if "block" in format else 1, 0)
        return values * scales[: values.shape[0], : values.shape[1]]

    def find(self, name: str) -> int:
        return [buffer["name"] for buffer in self.buffers].index(name)


def measure_error(actual: Tensor, expected: Tensor) -> float:
    """The largest difference over the largest value; NaN if there is any."""
    actual, expected = actual.double().reshape(expected.shape), expected.double()
    return float((actual - expected).abs().max() / expected.abs().max())
