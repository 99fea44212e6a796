"""What each op should give, in float64. A function takes the buffers by name, and gives the results in order."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .jobs import Json

Buffers = dict[str, Tensor]
Reference = Callable[[Buffers, Json], list[Tensor]]
PAGE_TOKENS = 16


def list_slots(pages: Tensor, sequences: int) -> Tensor:
    """For each sequence and position, the row of the cache."""
    within = torch.arange(PAGE_TOKENS, device=pages.device)
    return (PAGE_TOKENS * pages.long().view(sequences, -1, 1) + within).view(sequences, -1)


def attention(b: Buffers, s: Json) -> list[Tensor]:
    sequences, dim = s["sequences"], s["dim"]
    slots = list_slots(b["arg2.pages"], sequences)
    keys, values = (b[name][slots].unflatten(-1, (-1, dim)) for name in ("arg1.keys", "arg1.values"))
    query = b["arg0"].view(sequences, s["rows"] // sequences, keys.shape[2], -1, dim)
    age = b["arg2.positions"].view(sequences, 1, -1, 1) - torch.arange(slots.shape[1], device=slots.device)
    is_hidden = (age < 0) | (age >= s.get("window", s["context"]))
    heads = []
    # The scores of all heads at once would take tens of gigabytes for a long prompt.
    for head in range(keys.shape[2]):
        scores = torch.einsum("sqgd,skd->sgqk", query[:, :, head], keys[:, :, head]) / dim**0.5
        if cap := s.get("softcap"):
            scores = cap * torch.tanh(scores / cap)
        weights = scores.masked_fill(is_hidden, -torch.inf).softmax(-1)
        heads.append(torch.einsum("sgqk,skd->sqgd", weights, values[:, :, head]))
    return [torch.stack(heads, 2)]


def list_written_slots(b: Buffers, s: Json) -> Tensor:
    positions = b["arg3.positions"].long().view(s["sequences"], -1)
    return list_slots(b["arg3.pages"], s["sequences"]).gather(1, positions).flatten()


def cache_write(b: Buffers, s: Json) -> list[Tensor]:
    slots = list_written_slots(b, s)
    return [b["arg0.keys"].index_copy(0, slots, b["arg1"]), b["arg0.values"].index_copy(0, slots, b["arg2"])]


def rope(b: Buffers, s: Json) -> list[Tensor]:
    half = s["dim"] // 2
    first, second = b["arg0"].view(s["rows"], -1, 2, half).unbind(2)
    angles = b["arg1.positions"].view(-1, 1, 1) * s["theta"] ** (-torch.arange(half).double() / half)
    return [torch.cat([first * angles.cos() - second * angles.sin(), second * angles.cos() + first * angles.sin()], -1)]


def top_k(b: Buffers, s: Json) -> list[Tensor]:
    weights, ids = b["arg0"].softmax(-1).topk(2)
    return [weights / weights.sum(-1, keepdim=True), ids]


def experts(b: Buffers, s: Json) -> list[Tensor]:
    weights = b["w"].view(s["below"], -1, b["arg0"].shape[-1])
    ids = b["arg1"].view(s["rows"], -1)
    result = weights.new_zeros(*ids.shape, weights.shape[1])
    for expert, weight in enumerate(weights):
        rows, choices = torch.where(ids == expert)
        result[rows, choices] = b["arg0"][rows] @ weight.T
    return [result]


def layer_norm(b: Buffers, s: Json) -> list[Tensor]:
    return [functional.layer_norm(b["arg0"], b["arg0"].shape[1:], b["arg1"].flatten(), b["arg2"].flatten(), 1e-5)]


REFERENCES: dict[str, Reference] = {
    "linear": lambda b, s: [b["arg0"] @ b["w"].T],
    "attention": attention,
    "experts": experts,
    "embed": lambda b, s: [b["w"][b["arg0"].long().flatten()]],
    "rms_norm": lambda b, s: [
        b["arg0"] * (b["arg0"].square().mean(-1, keepdim=True) + 1e-5).rsqrt() * b["arg1"].flatten()
    ],
    "layer_norm": layer_norm,
    "rope": rope,
    "cache_write": cache_write,
    "silu": lambda b, s: [functional.silu(b["arg0"]) * b["arg1"]],
    "gelu_tanh": lambda b, s: [functional.gelu(b["arg0"], approximate="tanh")],
    "quantize": lambda b, s: [b["arg0"]],
    "top_k": top_k,
    "blend": lambda b, s: [(b["arg0"].view(*b["arg1"].shape, -1) * b["arg1"][..., None]).sum(1)],
    "argmax": lambda b, s: [b["arg0"].argmax(-1)],
}
