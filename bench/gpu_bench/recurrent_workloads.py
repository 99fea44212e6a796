"""The ops with a recurrent state: their functions, what is checked and what is timed."""

from dataclasses import replace

from .jobs import COPY, PUBLISHED, Json
from .workloads import BATCH, Workload, aim, function, rows, weight

# Decays as slow as a model's, so that a state outlasts a chunk. Standard normal ones would forget it in a few tokens.
SLOW_DECAYS = {"a_log": (-1, 1), "dt_bias": (-4, 1)}
# The chunked scan makes several products in a row of operands that it has rounded to bf16.
CHUNKED_TOLERANCE = 2e-2
LEAST_STREAMING_BATCH = 64
PROMPT = 4096
# By the tokens of one prompt, the microseconds of FlashInfer's chunked scan in vLLM 0.24.0 on an H100 SXM, with 16 key
# heads and 48 value heads of 128. From ai-dynamo/aiconfigurator@095f58a51c, copyright NVIDIA Corporation & Affiliates,
# Apache-2.0.
PUBLISHED_PREFILLS = {1024: 58.88, PROMPT: 200.19, 8192: 392.08}


def describe(name: str, kind: str, op: str, result: str, operands: dict[str, str], shape: list[int]) -> Workload:
    """`operands` are those before the state, and give each weight its name."""
    state = f"!rlx.state<{'x'.join(map(str, shape))}, {'bf16' if kind == 'conv' else 'f32'}>"
    count = len(operands)
    names = [own for own, type in operands.items() if "rlx.weight" in type]
    text = function(f"{op}, %a{count}, %a{count + 1}", [*operands.values(), state, BATCH], result, state, weights=names)
    return Workload(name, kind, text, settings={"state": shape, "normals": SLOW_DECAYS})


def conv(width: int, size: int = 4) -> Workload:
    operands = {"x": rows(width), "w": weight(f"{width}x{size}"), "bias": weight(width, "f32")}
    return describe("conv", "conv", "conv silu %a0, %a1 bias %a2", rows(width), operands, [width, size - 1])


def mamba(heads: int, dim: int, size: int, groups: int = 1) -> Workload:
    """Heads of one channel make it Mamba-1, which has a decay for each value of the state."""
    x, vectors, for_heads = rows(heads * dim), rows(groups * size), weight(heads, "f32")
    name, a_log = ("mamba1", weight(f"{heads}x{size}", "f32")) if dim == 1 else ("mamba2", for_heads)
    operands = {"x": x, "dt": rows(heads), "b": vectors, "c": vectors}
    operands |= {"a_log": a_log, "d": for_heads, "dt_bias": for_heads}
    return describe(name, "ssm", "ssm %a0, %a1, %a2, %a3, %a4, %a5, %a6", x, operands, [heads, dim, size])


def delta(heads: int, key_heads: int, dim: int, is_kimi: bool = False) -> Workload:
    name, gates = ("kimi_delta", heads * dim) if is_kimi else ("gated_delta", heads)
    keys, values = rows(key_heads * dim), rows(heads * dim)
    operands = {"q": keys, "k": keys, "v": values, "a": rows(gates), "b": rows(heads)}
    operands |= {"a_log": weight(heads, "f32"), "dt_bias": weight(gates, "f32")}
    op = "gated_delta %a0, %a1, %a2, %a3, %a4, %a5, %a6"
    return describe(name, "gated_delta", op, values, operands, [heads, dim, dim])


def vary(op: Workload, run: str, options: str, settings: Json) -> Workload:
    return replace(op, name=f"{op.name}_{run}", options=options, settings=op.settings | settings)


def list_checks() -> list[Workload]:
    """In decode, one sequence is new. The prompts go on from a state, unlike those that are timed."""
    serial = [conv(72), mamba(40, 1, 16)]
    chunked = [mamba(4, 32, 64, 2), delta(2, 1, 64), delta(2, 2, 64, is_kimi=True)]
    two_chunks = "modes=verify verify-rows=70 context=100"
    return [
        *[vary(op, "decode", "rows=3 context=100", {}) for op in serial + chunked],
        *[vary(op, "prefill", two_chunks, {}) for op in serial],
        *[vary(op, "prefill", two_chunks, {"tolerance": CHUNKED_TOLERANCE}) for op in chunked],
    ]


def time_decode(op: Workload, batch: int) -> Workload:
    # The state of a convolution is too small to reach any bandwidth.
    aims = [aim(0.9, COPY)] if batch >= LEAST_STREAMING_BATCH and op.kind != "conv" else []
    return vary(op, f"decode_{batch}", f"rows={batch}", {"aims": aims})


def time_prefill(op: Workload, tokens: int, published_us: float | None = None) -> Workload:
    yardstick = {"device": "h100-sxm", "published_us": published_us, "aims": [aim(1 / 1.5, PUBLISHED)]}
    return vary(op, f"prefill_{tokens}", f"modes=prefill prefill-rows={tokens}", yardstick if published_us else {})


def list_timings() -> list[Workload]:
    qwen3_5_27b, kimi_linear = delta(48, 16, 128), delta(32, 32, 128, is_kimi=True)
    nemotron_h_8b, jamba, qwen_conv = mamba(128, 64, 128, 8), mamba(8192, 1, 16), conv((2 * 16 + 48) * 128)
    others = [kimi_linear, nemotron_h_8b, jamba, qwen_conv]
    return [
        *[time_decode(op, batch) for op in (qwen3_5_27b, *others) for batch in (1, 64, 256)],
        *[time_prefill(qwen3_5_27b, *own) for own in PUBLISHED_PREFILLS.items()],
        *[time_prefill(op, PROMPT) for op in others],
    ]
