"""What MLA and its indexer should give."""

import torch
from torch import Tensor

from .jobs import Json
from .references import Buffers, Reference, list_slots, list_written_slots


def read_context(b: Buffers, s: Json) -> tuple[Tensor, Tensor]:
    """The cached vectors of each sequence, and for each of its queries which of them lie ahead."""
    slots = list_slots(b["arg3.pages"], s["sequences"])
    is_ahead = b["arg3.positions"].view(s["sequences"], -1, 1) < torch.arange(slots.shape[1], device=slots.device)
    return b["arg2.latents"][slots], is_ahead


def mark_chosen(ids: Tensor, tokens: int) -> Tensor:
    """An index of -1 is padding."""
    marks = torch.zeros(*ids.shape[:-1], 1 + tokens, dtype=torch.bool, device=ids.device)
    return marks.scatter(-1, ids.long() + 1, True)[..., 1:]


def mla(b: Buffers, s: Json) -> list[Tensor]:
    """Always in the expanded form, which is the definition."""
    cached, is_hidden = read_context(b, s)
    if "arg4" in b:
        is_hidden |= ~mark_chosen(b["arg4"], cached.shape[1]).view(is_hidden.shape)
    latents, rope_keys = (own.contiguous() for own in cached.tensor_split([b["w"].shape[1]], -1))
    queries, rope_queries = (b[name].view(*is_hidden.shape[:2], s["heads"], -1) for name in ("arg0", "arg1"))
    results = []
    for head, weight in enumerate(b["w"].chunk(s["heads"])):
        keys, values = (latents @ weight.T).tensor_split([queries.shape[-1]], -1)
        scores = s["scale"] * (queries[:, :, head] @ keys.mT + rope_queries[:, :, head] @ rope_keys.mT)
        results.append(scores.masked_fill(is_hidden, -torch.inf).softmax(-1) @ values)
    return [torch.stack(results, 2)]


def latent_write(b: Buffers, s: Json) -> list[Tensor]:
    return [b["arg2.latents"].index_copy(0, list_written_slots(b, s), torch.cat([b["arg0"], b["arg1"]], -1))]


def indexer(b: Buffers, s: Json) -> list[Tensor]:
    """The scores, and not the choice, since rounding decides among tokens that nearly tie."""
    keys, is_ahead = read_context(b, s)
    queries = b["arg0"].view(*is_ahead.shape[:2], -1, keys.shape[-1]).unbind(2)
    weights = b["arg1"].view(*is_ahead.shape[:2], -1, 1).unbind(2)
    scores = keys.new_zeros(is_ahead.shape)
    for query, weight in zip(queries, weights, strict=True):
        scores += weight * (query @ keys.mT).relu()
    return [scores.masked_fill(is_ahead, -torch.inf).flatten(0, 1)]


REFERENCES: dict[str, Reference] = {"mla": mla, "latent_write": latent_write, "indexer": indexer}
