"""What is timed, with the aims for an H100. What matters most comes first, since the budget of time may end a run."""

import json
from dataclasses import replace
from pathlib import Path

from . import latent_workloads, recurrent_workloads
from .jobs import COPY, CUBLAS, CUDNN, FLASH, LIBRARIES, SCALED_MM, Json
from .workloads import BLOCK_FORMATS, FORMATS, Workload, aim, attention, experts, linear

CONTEXT = PROMPT = 4096
SKINNY_ROWS = 128
BF16_ROWS, OTHER_ROWS = (1, 8, 16, 32, 64, 128, 512, PROMPT), (1, 16, 128, PROMPT)
# Those of Qwen3-30B-A3B's gate and up projections: experts, experts for each token, k and n.
EXPERTS = (128, 8, 2048, 1536)


def time_linear(name: str, rows: int, k: int, n: int) -> Workload:
    formats = (FORMATS | BLOCK_FORMATS)[name]
    # FP8 x FP8 is held against cuBLAS in the same formats, and a quantized weight alone against bf16.
    is_native = formats.activation != "bf16"
    peer = SCALED_MM if is_native else CUBLAS
    aims = [aim(1, peer)] if rows <= SKINNY_ROWS else []
    aims += [aim(0.95, peer)] if rows == PROMPT and (is_native or name == "bf16") else []
    return Workload(f"gemm_{name}_{rows}x{k}x{n}", "linear", linear(k, n, formats), f"rows={rows}", {"aims": aims})


def time_experts(name: str, rows: int, shape: tuple[int, int, int, int] = EXPERTS) -> Workload:
    text, count, _, k, n = experts(*shape, FORMATS[name]), *shape
    return Workload(f"experts_{name}_{rows}x{k}x{n}", "experts", text, f"rows={rows}", {"below": count})


def time_attention(config: Json, options: str, name: str, aims: list[Json], element: str = "bf16") -> Workload:
    text = attention(config["num_attention_heads"], config["num_key_value_heads"], config["head_dim"], element)
    return Workload(name, "attention", text, options, {"dim": config["head_dim"], "aims": aims})


def time_decode(config: Json, rows: int, context: int) -> Workload:
    options = f"rows={rows} context={context}"
    return time_attention(config, options, f"attention_decode_{rows}x{context}", [aim(1, CUDNN, FLASH)])


def time_scaled_decode(config: Json, rows: int, context: int) -> Workload:
    name = f"attention_decode_fp8_token_{rows}x{context}"
    return time_attention(config, f"rows={rows} context={context}", name, [], "fp8<token>")


def time_prefill(config: Json, tokens: int) -> Workload:
    aims = [aim(0.9, CUDNN)] if tokens == PROMPT else []
    return time_attention(config, f"modes=prefill prefill-rows={tokens}", f"attention_prefill_{tokens}", aims)


def read_config(model: Path) -> Json:
    config: Json = json.loads((model / "config.json").read_text())
    return config


def time_step(model: Path, name: str, rows: int, context: int = CONTEXT) -> Workload:
    config, options = read_config(model), f"rows={rows} context={context}"
    settings = {"epsilon": config["rms_norm_eps"], "below": config["vocab_size"]}
    if name == "bf16":
        settings["aims"] = [aim(0.9, COPY), aim(1, LIBRARIES)]
    else:
        options += f" precision=attn.*:{name}/g128,ffn.*:{name}/g128"
    if name == "int4" and rows == 1:
        settings |= {"baseline": "step_bf16_1", "aims": [aim(2.3, "step_bf16_1")]}
    return Workload(f"step_{name}_{rows}", "step", model, options, settings)


def add_compiler(step: Workload) -> Workload:
    """torch.compile gets a job of its own, so that a slow compile costs no other rival's time."""
    settings = step.settings | {"bundle": step.name, "compiled": True, "aims": []}
    return replace(step, name=f"{step.name}_compiled", settings=settings)


def list_timings(model: Path) -> list[Workload]:
    config = read_config(model)
    width, hidden = config["hidden_size"], config["intermediate_size"]
    qkv = (config["num_attention_heads"] + 2 * config["num_key_value_heads"]) * config["head_dim"]
    shapes = [(width, 2 * hidden), (hidden, width), (width, qkv), (width, width)]
    steps = [time_step(model, name, rows) for name in ("bf16", "int4") for rows in (1, 16)]
    others = [name for name in FORMATS if name != "bf16"]
    return [
        *steps,
        *[time_decode(config, *own) for own in [(1, 1024), (1, CONTEXT), (1, 32768), (16, CONTEXT), (128, 1024)]],
        *[time_prefill(config, tokens) for tokens in (512, PROMPT)],
        *recurrent_workloads.list_timings(),
        *latent_workloads.list_timings(),
        *[time_linear("bf16", rows, *shape) for rows in BF16_ROWS for shape in shapes],
        *[time_linear(name, rows, *shape) for shape in shapes[:2] for name in others for rows in OTHER_ROWS],
        *[time_experts(name, rows) for name in ("bf16", "fp8xfp8_block") for rows in (1, 64, PROMPT)],
        time_scaled_decode(config, 16, CONTEXT),
        *[time_linear(name, rows, *shapes[0]) for name in BLOCK_FORMATS for rows in (1, 16)],
        *map(add_compiler, steps),
    ]
