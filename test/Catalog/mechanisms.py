# REQUIRES: shared-data
# RUN: %pytest %s
"""On recent models, the built-in libraries name the kernels that were read from vLLM 017e9f4 and mlx-lm d78bf58."""

import json

import pytest
from harness import SHARED, TINY, checkpoint, venn

A100 = "library=vllm-cuda@017e9f4 device=a100-sxm"
H100 = "library=vllm-cuda@017e9f4 device=h100-sxm"
B200 = "library=vllm-cuda@017e9f4 device=b200"
MI300X = "library=vllm-rocm@017e9f4 device=mi300x"
MI355X = "library=vllm-rocm@017e9f4 device=mi355x enable=aiter"
MLX = "library=mlx device=m4-max"
FP8 = " kv-dtype=fp8"

RECENT = SHARED / "recent"
APERTUS = RECENT / "swiss-ai--Apertus-70B-2509"
BLOOM = RECENT / "bigscience--bloom"
GEMMA_3N = RECENT / "google--gemma-3n-E2B-it"
K3 = RECENT / "moonshotai--Kimi-K3"
KIMI_LINEAR = RECENT / "moonshotai--Kimi-Linear-48B-A3B-Base"
LFM2 = RECENT / "LiquidAI--LFM2.5-1.2B-Thinking"
LONGCAT = RECENT / "meituan-longcat--LongCat-Flash-Lite"
M3 = RECENT / "MiniMaxAI--MiniMax-M3"
MIMO = RECENT / "XiaomiMiMo--MiMo-V2-Flash"
MISTRAL_4 = RECENT / "mistralai--Mistral-Small-4-119B-2603"
STEP = RECENT / "stepfun-ai--Step-3.5-Flash"
V4 = RECENT / "deepseek-ai--DeepSeek-V4-Flash"


def changed(model, **changes):
    return checkpoint(json.loads((model / "config.json").read_text()) | changes)


def find(model, options, op=None, modes="decode,prefill", **params):
    """The sites of an op that have these parameters."""
    found = [
        site
        for run in venn(model, f"{options} modes={modes} cost=bound")["runs"]
        for site in run["sites"]
        if op in (None, site["op"].removeprefix("rlx.")) and params.items() <= site["params"].items()
    ]
    assert found, (op, params)
    return found


def expect(model, options, op, outcome, family="", **which):
    """Each of these sites has `outcome`, from a family whose id starts with `family`."""
    found = find(model, options, op, **which)
    for site in found:
        got = (site["outcome"], site["family"] or "")
        assert got[0] == outcome and got[1].startswith(family), f"{options} {site['site']}: {got}"
    return found


def advises(model, options, text):
    return any(text in assumption for assumption in venn(model, f"{options} cost=bound")["assumptions"])


@pytest.mark.parametrize(
    "model", [APERTUS, BLOOM, GEMMA_3N, K3, KIMI_LINEAR, LFM2, LONGCAT, M3, MIMO, MISTRAL_4, STEP], ids=lambda m: m.name
)
def test_is_native_on_h100(model):
    expect(model, H100, None, "native")


@pytest.mark.parametrize("model", [APERTUS, LFM2, STEP], ids=lambda m: m.name)
def test_is_native_in_mlx(model):
    expect(model, MLX, None, "native")


@pytest.mark.parametrize("options", [A100, H100, B200])
def test_alibi_takes_flash_attention_2_and_has_no_evidence(options):
    for site in expect(BLOOM, options, "attention", "native", "flash_attention_2"):
        assert site["class"] == "shared_unmeasured"


def test_flashinfer_drops_alibi():
    assert advises(BLOOM, B200, "FLASH_ATTN") and not advises(BLOOM, H100, "FLASH_ATTN")
    expect(BLOOM, H100 + FP8, "attention", "fallback", "triton_attention")


def test_alibi_on_rocm_and_mlx():
    expect(BLOOM, MI300X, "attention", "native", "hip_paged_decode", modes="decode")
    expect(BLOOM, MLX, "attention", "unknown")


def test_wider_keys_need_flash_attention_3_or_4():
    expect(MIMO, H100, "attention", "native", "flash_attention_3", sinks=False)
    expect(MIMO, H100, "attention", "native", "flash_attention_4", sinks=True)
    expect(MIMO, B200, "attention", "native", "flash_attention_4")


@pytest.mark.parametrize("options", [A100, MI355X])
def test_wider_keys_otherwise_take_triton_with_a_16_bit_cache(options):
    expect(MIMO, options, "attention", "fallback", "triton_attention_diffkv")
    expect(MIMO, options + FP8, "attention", "missing")


def test_a_latent_of_320():
    expect(MISTRAL_4, B200, "latent_attention", "native", "flashinfer_mla", modes="decode")
    expect(MISTRAL_4, A100, "latent_attention", "fallback", "triton_mla", modes="decode")
    expect(MISTRAL_4, MLX, "latent_attention", "unknown")


@pytest.mark.parametrize("options", [H100, MI355X])
def test_compressed_attention_needs_an_fp8_cache(options):
    expect(V4, options, "compressed_attention", "missing")
    for op in "compressed_attention", "compress", "index_select", "latent_write", "rope", "grouped_linear":
        expect(V4, options + FP8, op, "native")


def test_compressed_attention_by_arch():
    expect(V4, B200, "compressed_attention", "native", "flashinfer_dsv4")
    assert advises(V4, B200, "FLASHINFER_MLA_SPARSE_DSV4")
    expect(V4, B200 + FP8, "compressed_attention", "native", "flashmla_dsv4")
    expect(V4, H100 + FP8 + " tp=8", "compressed_attention", "padded", "flashmla_dsv4")
    expect(V4, A100 + FP8, "compressed_attention", "missing")


@pytest.mark.parametrize("options", [H100, MI300X])
def test_hyper_connections_and_their_routers(options):
    for op, family in ("hyper_connect", "mhc_pre"), ("mix_streams", "mhc_post"), ("hash_route", "hash"):
        expect(V4, options, op, "native", family)
    expect(V4, options, "top_k", "native", "topk_softplus_sqrt")
    expect(changed(V4, n_routed_experts=160), options, "top_k", "missing")


def test_gfx942_has_no_tilelang_for_widths_that_aiter_refuses():
    narrow = changed(V4, hidden_size=3968)
    expect(narrow, MI300X, "mix_streams", "fallback")
    expect(narrow, MI355X, "mix_streams", "native")


def test_hyper_connections_without_sinkhorn_and_latent_sinks_are_missing():
    hy_v4 = checkpoint(TINY | {
        "model_type": "hy_v4", "num_key_value_heads": 4, "num_local_experts": 8, "moe_intermediate_size": 256,
    })  # fmt: skip
    expect(hy_v4, H100, "hyper_connect", "missing", gains=True)
    expect(hy_v4, H100, "mix_streams", "missing")
    expect(hy_v4, H100, "sink_latent_attention", "missing")


@pytest.mark.parametrize("options", [H100, B200, MI300X])
def test_block_sparse_attention(options):
    expect(M3, options, "block_select", "native")
    expect(M3, options, "sparse_attention", "native")


def test_only_kimi_k3_reaches_the_fused_delta_kernels():
    expect(KIMI_LINEAR, H100, "gated_delta", "native", "triton_kda")
    expect(K3, H100, "gated_delta", "native", "flashkda", modes="prefill")
    for options in H100, MI355X:
        expect(K3, options, "gated_delta", "native", "fused_kda_decode", modes="decode")
    # Six heads to a rank are too few.
    for options in A100, MI300X, H100 + " tp=16":
        expect(K3, options, "gated_delta", "native", "triton_kda", modes="decode")


def test_mlx_has_kimi_linears_decay_and_k3s_was_not_read():
    expect(KIMI_LINEAR, MLX, "gated_delta", "native")
    expect(K3, MLX, "gated_delta", "unknown")


def test_situ_experts_in_mxfp4():
    expect(K3, H100, "expert_linear", "native", "marlin_moe_mxfp4")
    expect(K3, B200, "expert_linear", "native", "trtllm_moe_mxfp4")
    expect(K3, MI355X, "expert_linear", "native", "aiter_moe_a16w4")
    expect(K3, MI300X, "expert_linear", "fallback", "mxfp4_moe_emulation")


def test_steps_clamped_experts_take_triton():
    expect(STEP, B200, "expert_linear", "native", "triton_moe", clamped=True)
    expect(STEP, MI355X, "expert_linear", "fallback", "triton_moe", clamped=True)


def test_zero_experts_need_whole_blocks_of_columns():
    expect(changed(LONGCAT, hidden_size=3456), H100, "zero_experts", "missing")


@pytest.mark.parametrize(
    "model, ops",
    [
        (V4, ["compress", "compressed_attention", "hyper_connect", "hash_route"]),
        (M3, ["block_select", "sparse_attention"]),
        (K3, ["attend_residuals"]),
    ],
    ids=["v4", "m3", "k3"],
)
def test_what_mlx_has_gained_since_is_not_said_to_be_missing(model, ops):
    for op in ops:
        expect(model, MLX, op, "unknown")
