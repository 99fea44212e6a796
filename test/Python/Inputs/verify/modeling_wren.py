"""A made-up decoder, with names of its own for every key and module. It shares no code with any real model."""

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput


class WrenConfig(PreTrainedConfig):
    model_type = "wren"

    def __init__(
        self,
        dim=2048,
        depth=12,
        n_heads=16,
        n_kv_heads=4,
        ff_width=5632,
        vocab_size=32000,
        eps=1e-5,
        rotary_base=50000.0,
        lookback=1024,
        global_every=3,
        branch_gain=1.4,
        normalize_qk=True,
        balance_weight=0.01,
        squash_values=False,
        **others,
    ):
        self.dim, self.depth, self.n_heads, self.n_kv_heads, self.ff_width = dim, depth, n_heads, n_kv_heads, ff_width
        self.vocab_size, self.eps, self.rotary_base, self.lookback = vocab_size, eps, rotary_base, lookback
        self.global_every, self.branch_gain, self.normalize_qk = global_every, branch_gain, normalize_qk
        self.balance_weight, self.squash_values = balance_weight, squash_values
        super().__init__(**others)


class Norm(nn.Module):
    def __init__(self, width, eps):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), eps

    def forward(self, x):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps) * self.weight


class Mixer(nn.Module):
    def __init__(self, config, number):
        super().__init__()
        self.config, self.size = config, config.dim // config.n_heads
        self.is_local = (number + 1) % config.global_every != 0
        self.wq = nn.Linear(config.dim, config.dim, bias=False)
        self.wk = nn.Linear(config.dim, config.n_kv_heads * self.size, bias=False)
        self.wv = nn.Linear(config.dim, config.n_kv_heads * self.size, bias=False)
        self.wo = nn.Linear(config.dim, config.dim, bias=False)
        self.nq = Norm(self.size, config.eps) if config.normalize_qk else nn.Identity()
        self.nk = Norm(self.size, config.eps) if config.normalize_qk else nn.Identity()

    def rotate(self, x):
        rates = self.config.rotary_base ** -(torch.arange(0, self.size, 2) / self.size)
        angles = torch.arange(x.shape[-2])[:, None] * rates
        even, odd = x[..., ::2], x[..., 1::2]
        pairs = (even * angles.cos() - odd * angles.sin(), even * angles.sin() + odd * angles.cos())
        return torch.stack(pairs, -1).flatten(-2)

    def forward(self, x):
        q, k, v = (it(x).unflatten(-1, (-1, self.size)).transpose(1, 2) for it in (self.wq, self.wk, self.wv))
        q, k = self.rotate(self.nq(q)), self.rotate(self.nk(k))
        v = v.tanh() if self.config.squash_values else v
        age = torch.arange(x.shape[1])[:, None] - torch.arange(x.shape[1])
        visible = (age >= 0) & (age < self.config.lookback) if self.is_local else age >= 0
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True)
        return self.wo(mixed.transpose(1, 2).flatten(2))


class Expander(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.lift = nn.Linear(config.dim, config.ff_width, bias=False)
        self.valve = nn.Linear(config.dim, config.ff_width, bias=False)
        self.drop = nn.Linear(config.ff_width, config.dim, bias=False)

    def forward(self, x):
        return self.drop(self.lift(x) * nn.functional.gelu(self.valve(x)))


class Block(nn.Module):
    def __init__(self, config, number):
        super().__init__()
        self.gain = config.branch_gain / config.depth**0.5
        self.first, self.mix = Norm(config.dim, config.eps), Mixer(config, number)
        self.second, self.expand = Norm(config.dim, config.eps), Expander(config)

    def forward(self, x):
        x = x + self.gain * self.mix(self.first(x))
        return x + self.gain * self.expand(self.second(x))


class WrenForCausalLM(PreTrainedModel):
    config_class = WrenConfig

    def __init__(self, config):
        super().__init__(config)
        self.words = nn.Embedding(config.vocab_size, config.dim)
        self.blocks = nn.ModuleList(Block(config, number) for number in range(config.depth))
        self.last = Norm(config.dim, config.eps)
        self.readout = nn.Linear(config.dim, config.vocab_size, bias=False)
        self.post_init()

    def forward(self, input_ids, **_):
        x = self.words(input_ids)
        for block in self.blocks:
            x = block(x)
        return CausalLMOutput(logits=self.readout(self.last(x)))
