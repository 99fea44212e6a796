"""The functions that a kit holds, in MLIR."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    """Names its reference, or its way of being timed."""
    function: str
    options: str = ""
    """For --rlx-compile."""
    settings: dict[str, float] = field(default_factory=dict)
    """For the reference. `below` bounds the integers that are drawn."""


def rows(width: int | str, element: str = "bf16") -> str:
    return f"tensor<?x{width}x{element}>"


def function(op: str, operands: list[str], *results: str, signature: str = "") -> str:
    """Of one op, whose operands are %a0, %a1 and so on. A weight is a param named `w`, and all else an argument."""
    named = [(f"%a{index}", own) for index, own in enumerate(operands)]
    arguments = ", ".join(f"{name}: {own}" for name, own in named if "rlx.weight" not in own)
    params = "".join(f'{name} = rlx.param "w" : {own}\n' for name, own in named if "rlx.weight" in own)
    values, types = ", ".join(f"%r{index}" for index in range(len(results))), ", ".join(results)
    signature = signature or f"({', '.join(operands)}) -> ({types})"
    body = f"{params}{values} = rlx.{op} : {signature}\nreturn {values} : {types}"
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}\n"


def linear(k: int, n: int, weight: str = "bf16", element: str = "bf16") -> str:
    return function("linear %a0, %a1", [rows(k, element), f"!rlx.weight<{n}x{k}, {weight}>"], rows(n, element))


def cache(heads: int, dim: int, element: str = "bf16") -> str:
    return f"!rlx.kv_cache<heads = {heads}, dim = {dim}, {element}>"


def attention(heads: int, kv_heads: int, dim: int, element: str = "bf16", attributes: str = "") -> str:
    operands = [rows(heads * dim), cache(kv_heads, dim, element), "!rlx.batch"]
    return function(f"attention %a0, %a1, %a2 {attributes}", operands, rows(heads * dim))


def list_products() -> list[Workload]:
    weights = {"bf16": "bf16", "int4": "int4<group = 128>", "fp8": "fp8<block = 128x128>"}
    found = [
        Workload(f"{family}_{name}", "linear", linear(512, 200, weight), f"rows={count}")
        for family, count in [("gemv", 2), ("mma", 70)]
        for name, weight in weights.items()
    ]
    return [
        *found,
        Workload("mma_f16", "linear", linear(512, 200, "f16", "f16"), "rows=20"),
        Workload("split_k", "linear", linear(4096, 24), "rows=1"),
        Workload("tiled_f32", "linear", linear(100, 70, "f32", "f32"), "rows=33"),
    ]


def list_attentions() -> list[Workload]:
    runs = {"decode": "rows=2 context=700", "prefill": "modes=prefill prefill-rows=70"}
    found = [
        Workload(
            f"attention_{variant}_{run}",
            "attention",
            attention(4, 2, 64),
            f"variant=attention_{variant} {options}",
            {"dim": 64},
        )
        for variant in ("scalar", "row", "warp", "wmma")
        for run, options in runs.items()
    ]
    capped = attention(4, 2, 64, "fp8", "{window = 40, softcap = 2.0}")
    settings = {"dim": 64, "window": 40, "softcap": 2.0}
    return found + [
        Workload(
            f"attention_{variant}_fp8_window", "attention", capped, f"variant=attention_{variant} {runs[run]}", settings
        )
        for variant, run in [("warp", "decode"), ("wmma", "prefill")]
    ]


def list_checks() -> list[Workload]:
    """Small, and with partial tiles."""
    row, vector, batch, kv = rows(256), "tensor<256xbf16>", "!rlx.batch", cache(4, 64)
    tokens, ids, shares = "tensor<?xi32>", rows(2, "i32"), rows(2, "f32")
    experts = function("expert_linear %a0, %a1, %a2", [row, "!rlx.weight<4x72x256, bf16>", ids], rows("2x72"))
    rope = "rope %a0 at %a1 {head_dim = 64, theta = 1.0e4}"
    write = function("cache_write %a0, %a1, %a2, %a3", [kv, row, row, batch], kv, signature=f"{kv}, {row}, {row}")
    others: list[tuple[str, str, dict[str, float]]] = [
        ("embed", function("embed %a0, %a1", [tokens, "!rlx.weight<50x256, bf16>"], row), {"below": 50}),
        ("rms_norm", function("norm rms %a0, %a1 {epsilon = 1.0e-5}", [row, vector], row), {}),
        ("layer_norm", function("norm layer %a0, %a1 bias %a2 {epsilon = 1.0e-5}", [row, vector, vector], row), {}),
        ("rope", function(rope, [row, batch], row), {"dim": 64, "theta": 1e4}),
        ("cache_write", write, {}),
        ("silu", function("activation silu %a0 times %a1", [row, row], row), {}),
        ("gelu_tanh", function("activation gelu_tanh %a0", [row], row), {}),
        ("quantize", function("quantize %a0", [row], "!rlx.quantized<?x256, fp8<group = 128>>"), {"tolerance": 0.04}),
        ("top_k", function("top_k softmax %a0 {normalize}", [rows(60, "f32")], shares, ids), {}),
        ("blend", function("blend %a0, %a1", [rows("2x256"), shares], row), {}),
        ("argmax", function("argmax %a0", [rows(5000, "f32")], tokens), {}),
    ]
    return [
        *list_products(),
        *list_attentions(),
        *[Workload(f"experts_{count}", "experts", experts, f"rows={count}", {"below": 4}) for count in (1, 40)],
        *[Workload(name, name, text, "rows=3 context=100", settings) for name, text, settings in others],
    ]


def list_timings(width: int = 4096, context: int = 4096) -> list[Workload]:
    """With these defaults, the shapes are those of Llama-3.1-8B."""
    hidden, heads = width * 7 // 2, width // 128
    decode = attention(heads, heads // 4, 128)
    return [
        *[
            Workload(f"gemv_{k}x{n}", "gemv", linear(k, n), "rows=1")
            for k, n in [(width, width), (width, hidden), (hidden, width)]
        ],
        Workload(f"matmul_{context}x{width}x{width}", "matmul", linear(width, width), f"rows={context}"),
        *[
            Workload(
                f"attention_{count}x{context}", "attention", decode, f"rows={count} context={context}", {"dim": 128}
            )
            for count in (1, 16)
        ],
    ]
