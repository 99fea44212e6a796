"""A decode step of Llama in PyTorch, on the data of a bundle. It is both the reference and the rival."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .bundle import Data
from .clock import Call
from .jobs import LIBRARIES, Json
from .rivals import BACKENDS, INT4, Int4Weight, Rival, multiply, pack_int4, read_unpaged


class Layer(NamedTuple):
    """Sibling projections are one matrix, as they are in an engine."""

    attention_norm: Tensor
    qkv: Tensor | Int4Weight
    out: Tensor | Int4Weight
    ffn_norm: Tensor
    gate_up: Tensor | Int4Weight
    down: Tensor | Int4Weight
    keys: Tensor
    values: Tensor


class Position(NamedTuple):
    """All sequences are equally long."""

    place: Tensor
    cos: Tensor
    sin: Tensor


def normalize(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, epsilon)


def run_layer(x: Tensor, residual: Tensor, layer: Layer, at: Position, epsilon: float) -> tuple[Tensor, Tensor]:
    """The output is the sum of the two results. The next layer adds them, so that this can fuse with its norm."""
    rows, kv_heads, _, dim = layer.keys.shape
    residual = residual + x
    heads = multiply(normalize(residual, layer.attention_norm, epsilon), layer.qkv).view(rows, -1, 1, dim)
    turned, value = heads[:, :-kv_heads], heads[:, -kv_heads:]
    turned = torch.addcmul(turned * at.cos, turned.roll(dim // 2, -1), at.sin)
    layer.keys[:, :, at.place] = turned[:, -kv_heads:]
    layer.values[:, :, at.place] = value
    query = turned[:, :-kv_heads].contiguous()
    attended = functional.scaled_dot_product_attention(query, layer.keys, layer.values, enable_gqa=True)
    residual = residual + multiply(attended.reshape(rows, -1), layer.out)
    gate, up = multiply(normalize(residual, layer.ffn_norm, epsilon), layer.gate_up).chunk(2, -1)
    return multiply(functional.silu(gate) * up, layer.down), residual


class Llama:
    def __init__(self, data: Data, timing: Json, dtype: torch.dtype) -> None:
        self.data, self.dtype, self.epsilon = data, dtype, timing["epsilon"]
        self.depth = sum(name.endswith(".keys") for name in data.tensors)
        self.frequencies, self.tokens = data.view("rope.frequencies").flatten(), data.view("arg0").flatten().long()
        self.place = data.view("arg1.positions").flatten()[:1].long()
        self.embeddings, self.head = data.view("model.embed_tokens"), data.view("lm_head").to(dtype)
        self.norm = self.read_vector("model.norm")

    def read_vector(self, name: str) -> Tensor:
        return self.data.view(name).flatten().to(self.dtype)

    def read_matrix(self, prefix: str, *parts: str) -> Tensor | Int4Weight:
        data, names = self.data, [f"{prefix}.{part}_proj" for part in parts]
        if data.bundle.buffers[names[0]]["type"] == INT4 and self.dtype == torch.bfloat16:
            return pack_int4(*(torch.cat([data.view(name + suffix) for name in names]) for suffix in ("", ".scales")))
        matrices = [data.decode(name, self.dtype) for name in names]
        return torch.cat(matrices) if len(matrices) > 1 else matrices[0]

    def read_layer(self, index: int) -> Layer:
        prefix = f"model.layers.{index}"
        # The step's arguments are the tokens, the batch, and then each layer's KV cache.
        keys, values = read_unpaged(self.data, f"arg{index + 2}", "arg1", 2 * len(self.frequencies))
        return Layer(
            self.read_vector(f"{prefix}.input_layernorm"),
            self.read_matrix(f"{prefix}.self_attn", "q", "k", "v"),
            self.read_matrix(f"{prefix}.self_attn", "o"),
            self.read_vector(f"{prefix}.post_attention_layernorm"),
            self.read_matrix(f"{prefix}.mlp", "gate", "up"),
            self.read_matrix(f"{prefix}.mlp", "down"),
            keys.to(self.dtype),
            values.to(self.dtype),
        )

    def run(self, layers: Iterable[Layer], step: Callable[..., tuple[Tensor, Tensor]] = run_layer) -> Tensor:
        angles = self.place * self.frequencies
        cos, sin = angles.cos().repeat(2), torch.cat([-angles.sin(), angles.sin()])
        at = Position(self.place, cos.to(self.dtype), sin.to(self.dtype))
        x = self.embeddings[self.tokens].to(self.dtype)
        residual = torch.zeros_like(x)
        for layer in layers:
            x, residual = step(x, residual, layer, at, self.epsilon)
        logits = multiply(normalize(residual + x, self.norm, self.epsilon), self.head)
        # The bundle's step picks the next tokens too.
        logits.argmax(-1)
        return logits


def compute_logits(data: Data, timing: Json) -> Tensor:
    """In f32, with only one layer's weights decoded at a time."""
    model = Llama(data, timing, torch.float32)
    return model.run(map(model.read_layer, range(model.depth)))


def list_rivals(data: Data, timing: Json) -> dict[str, Rival]:
    @cache
    def load() -> tuple[Llama, list[Layer]]:
        model = Llama(data, timing, torch.bfloat16)
        return model, [model.read_layer(index) for index in range(model.depth)]

    def bind_libraries(backend: SDPBackend, _: Data) -> Call:
        model, layers = load()

        def run() -> Tensor:
            with sdpa_kernel(backend):
                return model.run(layers)

        return run

    def bind_compiled(_: Data) -> Call:
        # All layers share one compiled function, since compiling the whole model takes minutes.
        model, layers = load()
        return partial(model.run, layers, torch.compile(run_layer, fullgraph=True, dynamic=False))

    if timing.get("compiled"):
        return {"torch.compile": bind_compiled}
    return {f"{LIBRARIES} with {name}": partial(bind_libraries, backend) for name, backend in BACKENDS.items()}
