"""Exports PyTorch modules with torch-mlir. Usage: export.py FOLDER NAME...

Beside each NAME.mlir stands NAME.json, with PyTorch's own count of FLOPs and parameters, and its inputs and result.
"""

import json
import sys
import warnings
from pathlib import Path

import torch
import transformers as hf
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torch_mlir import fx
from transformers.models.bert.modeling_bert import BertLayer
from transformers.models.gemma2.modeling_gemma2 import Gemma2DecoderLayer
from transformers.models.gpt2.modeling_gpt2 import GPT2Block
from transformers.models.llama.modeling_llama import LlamaDecoderLayer
from transformers.models.qwen3.modeling_qwen3 import Qwen3DecoderLayer

BATCH, TOKENS, WIDTH, HEAD = 2, 12, 256, 64


class Call(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*self.parts, *inputs)


def rows(tokens=TOKENS, width=WIDTH):
    return torch.randn(BATCH, tokens, width)


def causal(tokens=TOKENS):
    return torch.full((tokens, tokens), -torch.inf).triu(1).expand(BATCH, 1, tokens, tokens).contiguous()


def decoder(layer, config, attention="eager", tokens=TOKENS, **more):
    sizes = {"hidden_size": WIDTH, "intermediate_size": 352, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = config(head_dim=HEAD, attn_implementation=attention, **sizes, **more)
    block = Call(
        lambda block, x, cos, sin, mask=None: block(x, position_embeddings=(cos, sin), attention_mask=mask),
        layer(config, 0),
    )
    mask = [causal(tokens)] if attention == "eager" else []
    return block, [rows(tokens), rows(tokens, HEAD), rows(tokens, HEAD), *mask]


def llama(**options):
    return decoder(LlamaDecoderLayer, hf.LlamaConfig, **options)


def gpt2():
    block = GPT2Block(hf.GPT2Config(n_embd=WIDTH, n_head=4, n_positions=TOKENS, attn_implementation="eager"), 0)
    return Call(lambda block, x, mask: block(x, attention_mask=mask), block), [rows(), causal()]


def bert():
    config = hf.BertConfig(hidden_size=WIDTH, num_attention_heads=4, intermediate_size=352, attn_implementation="eager")
    return Call(lambda layer, x: layer(x), BertLayer(config)), [rows()]


def resnet():
    """ResNet-18."""
    config = hf.ResNetConfig(hidden_sizes=[64, 128, 256, 512], depths=[2] * 4, layer_type="basic", num_labels=1000)
    return Call(lambda net, x: net(x).logits, hf.ResNetForImageClassification(config)), [torch.randn(2, 3, 224, 224)]


def convolutions():
    layers = [nn.Conv2d(8, 8, 3, groups=8), nn.Conv2d(8, 12, 3, stride=2, dilation=2), nn.MaxPool2d(2)]
    return nn.Sequential(*layers), [torch.randn(2, 8, 19, 19)]


def masked_fill():
    def attend(q, k, v, hidden):
        return (q @ k.transpose(1, 2) / 8).masked_fill(hidden > 0, -1e9).softmax(-1) @ v

    return Call(attend), [rows(5), rows(), rows(width=32), torch.ones(5, TOKENS).triu(3)]


def look_alikes():
    """None of these is the op that it resembles."""

    def run(x, y):
        unbiased = (x - x.mean(-1, keepdim=True)) * torch.rsqrt(x.var(-1, keepdim=True) + 1e-5)
        down_columns = x * torch.rsqrt(x.pow(2).mean(1, keepdim=True) + 1e-5)
        of_another = x * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 1e-5)
        over_queries = (x @ y.transpose(1, 2) / 16).softmax(1) @ y
        shown = (y @ x.transpose(1, 2) / 16).softmax(-1)
        bent = x * torch.tanh(nn.functional.softplus(x)) + torch.where(y > 0, y, y / 1000)
        return unbiased + down_columns + of_another + over_queries + shown @ x + shown[..., :1] + bent

    return Call(run), [rows(), rows()]


MODELS = {
    "llama": llama,
    "llama-sdpa": lambda: llama(attention="sdpa"),
    "llama-decode": lambda: llama(tokens=1),
    "qwen3": lambda: decoder(Qwen3DecoderLayer, hf.Qwen3Config),
    "gemma2": lambda: decoder(Gemma2DecoderLayer, hf.Gemma2Config, attn_logit_softcapping=2.0, query_pre_attn_scalar=9),
    "gpt2": gpt2,
    "bert": bert,
    "resnet": resnet,
    "convolutions": convolutions,
    "masked-fill": masked_fill,
    "look-alikes": look_alikes,
}


def export(folder, name):
    """NAME is a model, and then any of .tosa, .bf16 and .dynamic."""
    model, *forms = name.split(".")
    torch.manual_seed(0)
    module, inputs = MODELS[model]()
    module.eval().requires_grad_(False)
    for vector in (weight for weight in module.parameters() if weight.dim() == 1):
        vector += torch.randn_like(vector) / 4
    if "bf16" in forms:
        module, inputs = module.bfloat16(), [x.bfloat16() for x in inputs]
    # The counter knows no fused kernel of the CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        result = module(*inputs)

    batch = torch.export.Dim("batch", max=1024)
    ir = fx.export_and_import(
        module,
        *inputs,
        output_type="tosa" if "tosa" in forms else "linalg-on-tensors",
        dynamic_shapes=(({0: batch},) * len(inputs),) if "dynamic" in forms else None,
    )
    limits = {"large_elements_limit": 4096, "large_resource_limit": 0} if model == "resnet" else {}
    (folder / f"{name}.mlir").write_text(ir.operation.get_asm(enable_debug_info=True, **limits))
    facts = {
        "flops": counter.get_total_flops(),
        "parameters": sum(weight.numel() for weight in module.parameters()),
        "tensors": [[list(x.shape), x.flatten().view(torch.uint8).numpy().tobytes().hex()] for x in [*inputs, result]],
        "largest": result.abs().max().item(),
    }
    (folder / f"{name}.json").write_text(json.dumps(facts))


warnings.simplefilter("ignore")
torch.set_num_threads(1)
for name in sys.argv[2:]:
    export(Path(sys.argv[1]), name)
