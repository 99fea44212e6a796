"""How some of GGUF's blocks stand for numbers. A decoder takes a row of bytes for each block."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


def read_half(blocks: Tensor, offset: int) -> Tensor:
    return blocks[:, offset : offset + 2].contiguous().view(torch.float16).float()


def unpack(data: Tensor, run: int, bits: int) -> Tensor:
    """Each `run` of bytes gives all its lowest fields first, then the next ones, and so on."""
    runs = data.unflatten(1, (-1, run))
    return torch.stack([runs >> shift & 2**bits - 1 for shift in range(0, 8, bits)], 2).flatten(1)


def decode_q8_0(blocks: Tensor) -> Tensor:
    return read_half(blocks, 0) * blocks[:, 2:].view(torch.int8)


def decode_q4_k(blocks: Tensor) -> Tensor:
    # Of the eight 6-bit scales or minima, the last four have their top bits above the first four.
    first, rest = blocks[:, 4:12].unflatten(1, (2, 4)), unpack(blocks[:, 12:16], 4, 4).unflatten(1, (2, 4))
    scales, minima = torch.cat([first & 63, rest | first >> 6 << 4], -1).repeat_interleave(32, -1).unbind(1)
    return read_half(blocks, 0) * scales * unpack(blocks[:, 16:], 32, 4) - read_half(blocks, 2) * minima


def decode_q6_k(blocks: Tensor) -> Tensor:
    codes = unpack(blocks[:, :128], 64, 4) | unpack(blocks[:, 128:192], 32, 2) << 4
    scales = blocks[:, 192:208].view(torch.int8).repeat_interleave(16, -1)
    return read_half(blocks, 208) * scales * (codes.float() - 32)


class Block(NamedTuple):
    bytes: int
    halves: slice
    """The bytes that hold numbers in f16. Any value is valid for the others."""
    decode: Callable[[Tensor], Tensor]


BLOCKS = {
    "q8_0": Block(34, slice(0, 2), decode_q8_0),
    "q4_k": Block(144, slice(0, 4), decode_q4_k),
    "q6_k": Block(210, slice(208, 210), decode_q6_k),
}
