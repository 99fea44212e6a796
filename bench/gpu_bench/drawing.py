"""Fills the buffers of a bundle with random data."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .bundle import SCRATCH, Bundle, Data
from .formats import E8M0_BIAS, NIBBLES, TYPES, get_element
from .gguf_blocks import BLOCKS, Block
from .jobs import Json

# A NaN in every format.
POISON = 255
# The root mean square of the codes that are drawn, where it is not 1.
CODE_SPREADS = {"int4": 4.3, "int8": 74, "nvfp4": 2.9, "mxfp4": 2.9}


@dataclass(frozen=True)
class Drawing:
    bundle: Bundle
    job: Json
    """Its `below` bounds the integers, and its `normals` give some buffers a mean and a standard deviation."""
    device: str = "cpu"
    is_ragged: bool = False
    """Each sequence is shorter than the one before. With a recurrent state, the last one is new."""
    is_model: bool = False
    """Every layer keeps the size of its input, and every op has a say in the logits."""

    def draw(self) -> Data:
        torch.manual_seed(0)
        values = {name: self.draw_buffer(own) for name, own in self.bundle.buffers.items() if own["kind"] != "scratch"}
        values[SCRATCH] = self.poison(self.bundle.json["scratch_bytes"])
        tensors = {name: own.to(self.device).flatten().view(torch.uint8) for name, own in values.items()}
        return Data(self.bundle, tensors)

    def poison(self, size: int) -> Tensor:
        return torch.full([size], POISON, dtype=torch.uint8, device=self.device)

    def draw_buffer(self, buffer: Json) -> Tensor:
        name, element = buffer["name"], get_element(buffer["type"])
        if buffer["kind"] == "constant":
            return torch.tensor(buffer["values"], dtype=torch.float32)
        if buffer["kind"] == "output":
            return self.poison(buffer["bytes"])
        if element == "i32":
            return self.draw_integers(name, buffer["shape"]).int()
        if name.endswith((".scales", ".global_scale")):
            return self.draw_scales(buffer)
        if element in BLOCKS:
            return self.draw_blocks(BLOCKS[element], buffer["bytes"])
        if element in NIBBLES or element == "int8":
            return self.draw_codes(element, buffer["bytes"])
        values = torch.randn(buffer["shape"], device=self.device)
        if normal := self.job.get("normals", {}).get(name):
            values = normal[0] + normal[1] * values
        if self.is_model and buffer["kind"] == "weight" and "/" not in buffer["type"]:
            values = 1 + values / 8 if buffer["shape"][0] == 1 else values * self.find_gain(buffer)
        if self.is_model and name.endswith(".values"):
            # Attention averages the values of the whole context, which shrinks them.
            values *= math.sqrt(self.bundle.json["context"]) / 4
        return values.to(TYPES[element])

    def draw_integers(self, name: str, shape: list[int]) -> Tensor:
        count, sequences, context = math.prod(shape), self.bundle.json["sequences"], self.bundle.json["context"]
        if name.endswith((".pages", ".slots")):
            return torch.randperm(count)
        if name.endswith(".positions"):
            run = count // sequences
            steps = max(sequences - bool(self.bundle.states), 1)
            shortfalls = torch.arange(sequences) * (context - run) // steps * self.is_ragged
            return (context - run - shortfalls)[:, None] + torch.arange(run)
        if self.job["kind"] == "mla":
            return self.draw_chosen_tokens(*shape)
        # The experts of one token differ from each other.
        below = self.job.get("below", 1)
        return torch.rand(shape[0], max(below, count // shape[0])).topk(count // shape[0]).indices % below

    def draw_chosen_tokens(self, rows: int, chosen: int) -> Tensor:
        """As an indexer gives them: distinct, none ahead of the query, and padded with -1."""
        positions = self.draw_integers(".positions", [rows]).view(rows, 1).to(self.device)
        tokens = torch.arange(self.bundle.json["context"], device=self.device)
        ids = torch.rand(rows, len(tokens), device=self.device).masked_fill(tokens > positions, -1).topk(chosen).indices
        return ids.masked_fill(ids > positions, -1)

    def draw_blocks(self, block: Block, size: int) -> Tensor:
        blocks = torch.randint(256, [size // block.bytes, block.bytes], dtype=torch.uint8, device=self.device)
        halves = blocks[:, block.halves]
        scales = (0.5 + torch.rand(len(blocks), halves.shape[1] // 2, device=self.device)) / 256
        halves.copy_(scales.half().view(torch.uint8))
        return blocks

    def draw_codes(self, element: str, size: int) -> Tensor:
        codes = torch.randint(256, [size], dtype=torch.uint8, device=self.device)
        if self.is_model and element == "int4":
            # With -8, weights would have a mean, and layer after layer would amplify the mean of their input.
            low, high = codes & 0x0F, codes & 0xF0
            return low * (low != 0x08) | high * (high != 0x80)
        return codes

    def draw_scales(self, buffer: Json) -> Tensor:
        owner, element = self.bundle.buffers[buffer["name"].rpartition(".")[0]], buffer["type"]
        # Scales in FP8 have too little range for the gain, so they leave it to the global scale.
        gain = 1 if element == "fp8" else self.find_gain(owner)
        scales = gain * (0.5 + torch.rand(buffer["shape"], device=self.device))
        return (scales.log2().round() + E8M0_BIAS).to(torch.uint8) if element == "e8m0" else scales.to(TYPES[element])

    def find_gain(self, matrix: Json) -> float:
        size = math.sqrt(matrix["shape"][-1]) if self.is_model else 1
        return 1 / (size * CODE_SPREADS.get(get_element(matrix["type"]), 1))
