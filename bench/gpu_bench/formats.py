"""How the bytes of a buffer stand for numbers."""

import re

import torch
from torch import Tensor

from .gguf_blocks import BLOCKS

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i32": torch.int32,
    "int8": torch.int8,
    "fp8": torch.float8_e4m3fn,
}
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
# The value of each code, in the formats that pack two codes into a byte.
NIBBLES = {
    "int4": [*range(8), *range(-8, 0)],
    "nvfp4": [*E2M1, *(-own for own in E2M1)],
    "mxfp4": [*E2M1, *(-own for own in E2M1)],
}
E8M0_BIAS = 127


def get_element(format: str) -> str:
    return format.split("/")[0]


def is_quantized(format: str) -> bool:
    return "/" in format or format in BLOCKS


def read_values(data: Tensor, format: str, shape: list[int]) -> Tensor:
    """The values before the scales of any other buffer. If PyTorch has the type, they are a view of the bytes."""
    element = get_element(format)
    if block := BLOCKS.get(element):
        return block.decode(data.view(-1, block.bytes)).view(shape)
    if element in NIBBLES:
        table = torch.tensor(NIBBLES[element], dtype=torch.bfloat16, device=data.device)
        return table[torch.stack([data & 15, data >> 4], -1).int()].view(shape)
    if element == "e8m0":
        return torch.exp2(data.float() - E8M0_BIAS).view(shape)
    return data.view(TYPES[element]).view(shape)


def apply_scales(values: Tensor, scales: Tensor, format: str) -> Tensor:
    """A scale for a tensor, a token or a channel needs only broadcasting."""
    if tile := re.search(r"/(?:g|block(\d+)x)(\d+)", format):
        scales = scales.reshape(*values.shape[:-2], -1, scales.shape[-1])
        scales = scales.repeat_interleave(int(tile[1] or 1), -2).repeat_interleave(int(tile[2]), -1)
        scales = scales[..., : values.shape[-2], : values.shape[-1]]
    return values * scales
