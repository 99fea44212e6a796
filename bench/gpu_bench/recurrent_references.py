"""What the ops with a recurrent state should give: their results, and then the pool of states. Token by token."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .jobs import Json
from .references import Buffers, Reference

Step = Callable[..., tuple[Tensor, Tensor]]


def scan(b: Buffers, s: Json, pool: str, batch: str, step: Step, *inputs: Tensor) -> list[Tensor]:
    """`step` takes the states and one token of each input, for all sequences, and gives a result and the new states."""
    slots = b[f"{batch}.slots"].long().flatten()
    is_new = b[f"{batch}.positions"].view(len(slots), -1)[:, 0] == 0
    state = b[pool][slots]
    state[is_new] = 0
    state, results = state.view(len(slots), *s["state"]), []
    for token in zip(*(own.unflatten(0, (len(slots), -1)).unbind(1) for own in inputs), strict=True):
        result, state = step(state, *token)
        results.append(result)
    return [torch.stack(results, 1), b[pool].index_copy(0, slots, state.flatten(1))]


def spread_over_heads(vectors: Tensor, heads: int, dim: int) -> Tensor:
    """Consecutive heads share one vector."""
    groups = vectors.unflatten(-1, (-1, dim))
    return groups.repeat_interleave(heads // groups.shape[1], 1)


def conv(b: Buffers, s: Json) -> list[Tensor]:
    def step(state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        window = torch.cat([state, x[..., None]], -1)
        return functional.silu((window * b["w"]).sum(-1) + b["bias"]), window[..., 1:]

    return scan(b, s, "arg1", "arg2", step, b["arg0"])


def ssm(b: Buffers, s: Json) -> list[Tensor]:
    heads, dim, size = s["state"]
    rates, skip = b["a_log"].exp().view(heads, 1, -1), b["d"].view(heads, 1)

    def step(state: Tensor, x: Tensor, dt: Tensor, write: Tensor, read: Tensor) -> tuple[Tensor, Tensor]:
        state = (-dt * rates).exp() * state + dt * x[..., None] * write[:, :, None]
        return (state * read[:, :, None]).sum(-1) + skip * x, state

    dt = functional.softplus(b["arg1"] + b["dt_bias"])[..., None, None]
    vectors = (spread_over_heads(b[name], heads, size) for name in ("arg2", "arg3"))
    return scan(b, s, "arg4", "arg5", step, b["arg0"].view(-1, heads, dim), dt, *vectors)


def gated_delta(b: Buffers, s: Json) -> list[Tensor]:
    heads, dim, value_dim = s["state"]

    def step(state: Tensor, q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        state = state * decay[..., None]
        correction = beta[..., None] * (v - (k[..., None] * state).sum(-2))
        state = state + k[..., None] * correction[:, :, None]
        return (q[..., None] * state).sum(-2) / dim**0.5, state

    q, k = (functional.normalize(spread_over_heads(b[name], heads, dim), dim=-1) for name in ("arg0", "arg1"))
    gates = functional.softplus(b["arg3"] + b["dt_bias"]).unflatten(-1, (heads, -1))
    decays = (-b["a_log"].exp().view(heads, 1) * gates).exp()
    return scan(b, s, "arg5", "arg6", step, q, k, b["arg2"].view(-1, heads, value_dim), decays, b["arg4"].sigmoid())


REFERENCES: dict[str, Reference] = {"conv": conv, "ssm": ssm, "gated_delta": gated_delta}
