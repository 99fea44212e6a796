"""The ops that are checked against float64. They are small, and have partial tiles."""

from . import latent_workloads, recurrent_workloads
from .workloads import BLOCK_FORMATS, FORMATS, Formats, Workload, attention, cache, experts, function, linear, rows

# These variants are not the defaults everywhere, so they are pinned.
GEMV, MMA = "variant=matmul_gemv:r2_w4", "variant=matmul_mma:64x64x32_w2x2_s2"
CLUSTER = "variant=matmul_wgmma:256x128_s4_c2"
MMA8 = "variant=matmul_mma8:64x64x128_w2x2_s2"


def list_products() -> list[Workload]:
    """On an H100, the defaults are `stream` up to 16 rows, and `wgmma` beyond."""
    defaults = [(name, count) for name in FORMATS for count in (3, 70)] + [("bf16", 13), ("int4", 13)]
    pinned = [("gemv", f"{GEMV} rows=2"), ("mma", f"{MMA} rows=70")]
    return [
        *[
            Workload(f"linear_{name}_{count}", "linear", linear(512, 208, FORMATS[name]), f"rows={count}")
            for name, count in defaults
        ],
        *[
            Workload(f"{family}_{name}", "linear", linear(512, 200, FORMATS[name]), options)
            for family, options in pinned
            for name in ("bf16", "int4", "fp8")
        ],
        *[
            Workload(f"mma8_{name}", "linear", linear(512, 200, FORMATS[name]), f"{MMA8} rows=70")
            for name in ("fp8xfp8_channel", "fp8xfp8_block")
        ],
        *[
            Workload(f"gguf_{name}_{count}", "linear", linear(512, 72, formats), f"rows={count}")
            for name, formats in BLOCK_FORMATS.items()
            for count in (3, 70)
        ],
        Workload("wgmma_cluster", "linear", linear(512, 208), f"{CLUSTER} rows=300"),
        Workload("linear_f16_20", "linear", linear(512, 200, Formats("f16", "f16")), "rows=20"),
        *[Workload(f"split_k_{count}", "linear", linear(4096, 32), f"rows={count}") for count in (1, 20)],
        Workload("tiled_f32", "linear", linear(100, 70, Formats("f32", "f32")), "rows=33"),
    ]


def list_experts() -> list[Workload]:
    return [
        Workload(
            f"experts_{name}_{count}", "experts", experts(4, 2, 256, n, FORMATS[name]), f"rows={count}", {"below": 4}
        )
        for name, n, count in [("bf16", 72, 1), ("bf16", 72, 40), ("fp8xfp8_block", 128, 40)]
    ]


def check_attention(variant: str, run: str, dim: int = 64, is_capped: bool = False) -> Workload:
    """A capped attention also has a window, and a KV cache in FP8."""
    settings = {"dim": dim} | ({"window": 40, "softcap": 2.0} if is_capped else {})
    text = attention(4, 2, dim, *(["fp8", "{window = 40, softcap = 2.0}"] if is_capped else []))
    options = {"decode": "rows=2 context=700", "prefill": f"modes=prefill prefill-rows={dim + 6}"}[run]
    name = f"attention_{variant}_{run}_{dim}" + "_fp8_window" * is_capped
    return Workload(name, "attention", text, f"variant=attention_{variant} {options}", settings)


def check_scaled_cache(name: str, element: str, options: str) -> Workload:
    return Workload(f"scaled_cache_{name}", "attention", attention(4, 2, 64, element), options, {"dim": 64})


def list_attentions() -> list[Workload]:
    return [
        *[check_attention(own, run) for own in ("scalar", "row", "warp", "wmma") for run in ("decode", "prefill")],
        *[check_attention(*own, dim) for own in [("mma", "decode"), ("wgmma", "prefill")] for dim in (64, 128)],
        check_attention("mma", "decode", 128, is_capped=True),
        check_attention("warp", "decode", is_capped=True),
        check_attention("wmma", "prefill", is_capped=True),
        check_scaled_cache("fp8_decode", "fp8<token>", "rows=2 context=100"),
        check_scaled_cache("int4_decode", "int4<group = 32>", "rows=2 context=100"),
        check_scaled_cache("fp8_prefill", "fp8<token>", "modes=prefill prefill-rows=70"),
    ]


def list_row_ops() -> list[Workload]:
    row, vector, batch, kv = rows(256), "tensor<256xbf16>", "!rlx.batch", cache(4, 64)
    tokens, ids, shares = "tensor<?xi32>", rows(2, "i32"), rows(2, "f32")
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
    return [Workload(name, name, text, "rows=3 context=100", settings) for name, text, settings in others]


def list_checks() -> list[Workload]:
    mixers = [*recurrent_workloads.list_checks(), *latent_workloads.list_checks()]
    return [*list_products(), *list_experts(), *list_attentions(), *list_row_ops(), *mixers]
