"""Loads a bundle as an engine would, with a tensor of bytes for each buffer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from .cuda_types import TensorMap
from .driver import BenchError, Driver, Launch
from .formats import apply_scales, read_values
from .jobs import Json

SUPPORTED = {"dynamic_shared", "state_slots", "tensor_maps"}
# The arena goes by a name that no buffer has.
SCRATCH = ""


class Bundle:
    def __init__(self, folder: Path, driver: Driver) -> None:
        self.json: Json = json.loads((folder / "bundle.json").read_text())
        if unknown := set(self.json.get("requires", ())) - SUPPORTED:
            raise BenchError(f"the bundle requires {', '.join(sorted(unknown))}, which this program lacks")
        self.buffers: dict[str, Json] = {own["name"]: own for own in self.json["buffers"]}
        self.results: list[str] = [self.json["buffers"][index]["name"] for index in self.json["results"]]
        self.kernels: dict[str, Json] = {own["name"]: own for own in self.json["kernels"]}
        self.states = [name for name, own in self.buffers.items() if own["kind"] == "state"]
        self.driver = driver
        self.functions = {
            name: driver.load(folder / own["file"], name, own.get("dynamic_shared_bytes", 0))
            for name, own in self.kernels.items()
        }

    def count(self, key: str) -> float:
        """The `bytes` or `flops` that the launches need."""
        return float(sum(launch[key] for launch in self.json["launches"]))

    def bind(self, addresses: Mapping[str, int]) -> list[Launch]:
        """`addresses` are those of the tensors of a `Data`."""
        return [self.bind_launch(launch, addresses) for launch in self.json["launches"]]

    def bind_launch(self, launch: Json, addresses: Mapping[str, int]) -> Launch:
        kernel, buffers = self.kernels[launch["kernel"]], [self.json["buffers"][i] for i in launch["arguments"]]
        placed = [
            addresses[SCRATCH] + own["offset"] if own["kind"] == "scratch" else addresses[own["name"]]
            for own in buffers
        ]
        arguments: list[int | TensorMap] = [*placed]
        for tiling in kernel.get("tensor_maps", ()):
            index = tiling["argument"]
            arguments[index] = self.driver.encode_tensor_map(tiling, placed[index], buffers[index]["bytes"])
        return Launch(
            self.functions[launch["kernel"]],
            launch["grid"],
            launch["block"][0],
            arguments,
            kernel.get("dynamic_shared_bytes", 0),
            launch.get("dependent", False),
        )


@dataclass(frozen=True)
class Data:
    """The contents of a bundle's buffers."""

    bundle: Bundle
    tensors: dict[str, Tensor]

    def clone(self) -> "Data":
        return Data(self.bundle, {name: own.clone() for name, own in self.tensors.items()})

    def view(self, name: str) -> Tensor:
        """The values of a buffer, before any scales."""
        buffer = self.bundle.buffers[name]
        return read_values(self.tensors[name], buffer["type"], buffer["shape"])

    def decode(self, name: str, dtype: torch.dtype = torch.float64) -> Tensor:
        """The numbers that a buffer stands for."""
        values = self.view(name).to(dtype)
        if f"{name}.scales" in self.tensors:
            values = apply_scales(values, self.view(f"{name}.scales").to(dtype), self.bundle.buffers[name]["type"])
        if f"{name}.global_scale" in self.tensors:
            values = values * self.view(f"{name}.global_scale").to(dtype)
        return values
