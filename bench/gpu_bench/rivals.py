"""What PyTorch's libraries offer for one op. A rival takes the op's data, and gives a call that returns the result."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .bundle import Bundle, Data
from .clock import Call
from .formats import is_quantized
from .jobs import CUBLAS, CUDNN, FLASH, SCALED_MM, Json
from .references import list_slots

Rival = Callable[[Data], Call]
BACKENDS = {CUDNN: SDPBackend.CUDNN_ATTENTION, FLASH: SDPBackend.FLASH_ATTENTION}
INT4, INT4_GROUP = "int4/g128", 128
# PyTorch's int4 kernel is meant for decode, and takes very long over a prompt.
INT4_MOST_ROWS = 128


class Int4Weight(NamedTuple):
    """In the layout of PyTorch's tinygemm."""

    codes: Tensor
    scales_and_zeros: Tensor


def pack_int4(values: Tensor, scales: Tensor) -> Int4Weight:
    codes = (values + 8).to(torch.uint8)
    if codes.is_cpu:
        packed = torch._convert_weight_to_int4pack_for_cpu(codes.int(), 8)
    else:
        packed = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
    return Int4Weight(packed, torch.stack([scales.T, torch.zeros_like(scales.T)], -1).bfloat16().contiguous())


def multiply(x: Tensor, weight: Tensor | Int4Weight) -> Tensor:
    if not isinstance(weight, Int4Weight):
        return functional.linear(x, weight)
    product = torch._weight_int4pack_mm_for_cpu if x.is_cpu else torch._weight_int4pack_mm
    return product(x, weight.codes, INT4_GROUP, weight.scales_and_zeros)


def read_plain(data: Data, name: str) -> Tensor:
    """A quantized matrix is decoded to bf16 ahead of time."""
    is_plain = not is_quantized(data.bundle.buffers[name]["type"])
    return data.view(name) if is_plain else data.decode(name, torch.float32).bfloat16()


def bind_cublas(data: Data) -> Call:
    return partial(multiply, read_plain(data, "arg0"), read_plain(data, "w"))


def bind_int4(data: Data) -> Call:
    return partial(multiply, data.view("arg0"), pack_int4(data.view("w"), data.view("w.scales")))


def bind_scaled_mm(is_fast: bool, data: Data) -> Call:
    x, weight, x_scales, weight_scales = map(data.view, ["arg0", "w", "arg0.scales", "w.scales"])
    if x_scales.shape[1] > 1:
        # cuBLAS takes the scales of groups with the tokens adjacent.
        x_scales = x_scales.T.contiguous().T
    scales = x_scales, weight_scales.T if weight_scales.shape[1] > 1 else weight_scales.view(1, -1)
    return partial(torch._scaled_mm, x, weight.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=is_fast)


def list_for_linear(bundle: Bundle) -> dict[str, Rival]:
    activation, weight = (bundle.buffers[name]["type"] for name in ("arg0", "w"))
    found: dict[str, Rival] = {CUBLAS + " in bf16" * is_quantized(weight): bind_cublas}
    if "/" in activation:
        found[SCALED_MM] = partial(bind_scaled_mm, False)
    if "/" in activation and "block" not in weight:
        found[f"{SCALED_MM} with fast accumulation"] = partial(bind_scaled_mm, True)
    if weight == INT4 and bundle.json["rows"] <= INT4_MOST_ROWS:
        found["tinygemm"] = bind_int4
    return found


def bind_grouped_mm(data: Data) -> Call:
    """The tokens are sorted ahead of time, but gathered and scattered in the call."""
    x, weights, ids = read_plain(data, "arg0"), read_plain(data, "w"), data.view("arg1").flatten().long()
    order = ids.argsort()
    tokens, places = order // (len(ids) // len(x)), order.argsort()
    ends = ids.bincount(minlength=len(weights)).cumsum(0).int()
    return lambda: torch._grouped_mm(x[tokens], weights.mT, ends)[places]


def read_unpaged(data: Data, cache: str, batch: str, dim: int) -> list[Tensor]:
    """The keys and the values, each as sequences x heads x context x dim."""
    slots = list_slots(data.view(f"{batch}.pages"), data.bundle.json["sequences"])[:, : data.bundle.json["context"]]
    pools = (read_plain(data, f"{cache}.{part}") for part in ("keys", "values"))
    return [pool[slots].unflatten(-1, (-1, dim)).transpose(1, 2).contiguous() for pool in pools]


def bind_attention(backend: SDPBackend, dim: int, data: Data) -> Call:
    keys, values = read_unpaged(data, "arg1", "arg2", dim)
    query = data.view("arg0").unflatten(0, (len(keys), -1)).unflatten(-1, (-1, dim)).transpose(1, 2)

    def attend() -> Tensor:
        with sdpa_kernel(backend):
            is_causal = query.shape[2] > 1
            result = functional.scaled_dot_product_attention(query, keys, values, is_causal=is_causal, enable_gqa=True)
        return result.transpose(1, 2)

    return attend


def list_rivals(bundle: Bundle, timing: Json) -> dict[str, Rival]:
    if timing["kind"] == "attention":
        return {name: partial(bind_attention, backend, timing["dim"]) for name, backend in BACKENDS.items()}
    if timing["kind"] == "experts":
        return {"torch._grouped_mm in bf16": bind_grouped_mm}
    return list_for_linear(bundle) if timing["kind"] == "linear" else {}
