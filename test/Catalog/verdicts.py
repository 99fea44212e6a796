# RUN: %pytest %s
"""The built-in libraries give the verdicts that were read from vLLM, AITER and MLX for seven known cases."""

import json

import pytest
from harness import EXAMPLES, TINY, checkpoint, refusal, venn

H100 = "library=vllm-cuda@017e9f4 device=h100-sxm"
MI300X = "library=vllm-rocm@017e9f4 device=mi300x"
AITER = f"{MI300X} enable=aiter"
MLX = "library=mlx device=m4-max"
ATTEND = ["attn.attend"]
EXPERTS = ["moe.experts_up", "moe.experts_down"]


def example(name, **changes):
    """An example with keys replaced, or dropped where the value is None."""
    config = json.loads((EXAMPLES / name / "config.json").read_text()) | changes
    return checkpoint({key: value for key, value in config.items() if value is not None})


def find(model, options, names=None, modes="decode,prefill"):
    runs = venn(model, f"{options} modes={modes}")["runs"]
    found = [site for run in runs for site in run["sites"] if names is None or site["site"] in names]
    assert len(runs) == len(modes.split(",")) and (names is None or {site["site"] for site in found} == set(names))
    return found


def expect(model, options, names, outcome, family="", modes="decode,prefill"):
    """Each of these sites has `outcome`, from a family whose id starts with `family` or with one of a tuple."""
    found = find(model, options, names, modes)
    for site in found:
        got = (site["outcome"], site["family"] or "")
        assert got[0] == outcome and got[1].startswith(family), f"{options} {modes} {site['site']}: {got}"
    return found


def assembly(model):
    (site,) = expect(model, AITER, ATTEND, "native", "aiter_flash_attention", "prefill")
    return any(source.startswith("hsa/gfx942/") for source in site["source"])


# Llama 3.1 8B. Without AITER, only decode has a fast attention kernel.
LLAMA = EXAMPLES / "llama-3.1-8b"
# Heads of 256, as in Qwen3.5.
WIDE = checkpoint(TINY | {"head_dim": 256})
# Heads of 512, as in Gemma 4's global layers. vLLM offers AITER's unified attention even without the switch.
WIDEST = checkpoint(TINY | {"head_dim": 512})
# gpt-oss: sinks and MXFP4 experts.
GPT_OSS = checkpoint(TINY | {
    "model_type": "gpt_oss", "hidden_size": 2880, "intermediate_size": 2880, "num_attention_heads": 64,
    "num_key_value_heads": 8, "head_dim": 64, "sliding_window": 128, "num_local_experts": 32, "num_experts_per_tok": 4,
    "quantization_config": {
        "quant_method": "mxfp4",
        "modules_to_not_convert": ["model.layers.*.self_attn", "model.layers.*.mlp.router", "lm_head"],
    },
})  # fmt: skip
# Block FP8 experts 1,536 wide: an eighth is not a whole number of blocks, and a quarter is.
QWEN = EXAMPLES / "qwen3-235b-a22b-fp8"
# Kimi K2 is DeepSeek V3 with 64 heads, which leaves 8 to a rank. Only decode attends over the latents.
KIMI = example("deepseek-v3", model_type="kimi_k2", num_attention_heads=64, num_nextn_predict_layers=0)
# Nemotron-H's ungated experts, in bf16 and in weight-only NVFP4.
NEMOTRON = example("nemotron-3.5-lightning", quantization_config=None)


@pytest.mark.parametrize("options", [H100, AITER, MLX])
def test_llama_is_native(options):
    expect(LLAMA, options, None, "native")


def test_llama_without_aiter_has_fast_attention_only_in_decode():
    expect(LLAMA, MI300X, ATTEND, "off_by_default", "aiter_flash_attention", "prefill")
    expect(LLAMA, MI300X, ATTEND, "native", "hip_paged_decode", "decode")


def test_heads_of_256_are_native_on_h100():
    expect(WIDE, H100, ATTEND, "native")


def test_heads_of_256_need_aiter_but_miss_its_assembly():
    expect(WIDE, AITER, ATTEND, "native", "aiter_flash_attention")
    assert assembly(LLAMA) and not assembly(WIDE)
    expect(WIDE, MI300X, ATTEND, "off_by_default", "aiter_flash_attention")


def test_heads_of_256_fall_back_in_mlx_prefill():
    expect(WIDE, MLX, ATTEND, "native", "sdpa_vector", "decode")
    expect(WIDE, MLX, ATTEND, "fallback", "unfused_attention", "prefill")


def test_heads_of_512_are_native_on_h100():
    expect(WIDEST, H100, ATTEND, "native", ("flash_attention_4", "flashinfer_attention"))


@pytest.mark.parametrize("options", [AITER, MI300X])
def test_heads_of_512_take_unified_attention(options):
    expect(WIDEST, options, ATTEND, "native", "aiter_unified_attention")


def test_heads_of_512_fall_back_on_mi250x_and_mlx():
    expect(WIDEST, "library=vllm-rocm@017e9f4 device=mi250x", ATTEND, "fallback", "triton_attention")
    expect(WIDEST, MLX, ATTEND, "fallback", "unfused_attention")


def test_gpt_oss_is_native_on_h100():
    assert all(site["params"]["sinks"] for site in expect(GPT_OSS, H100, ATTEND, "native", "flash_attention_3"))
    for site in expect(GPT_OSS, H100, EXPERTS, "native"):
        assert (site["weight"], site["activation"]) == ("mxfp4/g32", "bf16")


@pytest.mark.parametrize("options", [AITER, MI300X])
def test_gpt_oss_experts_fall_back_on_mi300x(options):
    for site in expect(GPT_OSS, options, EXPERTS, "fallback", "triton_moe_mxfp4"):
        assert site["refused_by"].startswith("aiter_moe_mxfp4")


def test_gpt_oss_is_native_in_mlx():
    expect(GPT_OSS, MLX, None, "native")


@pytest.mark.parametrize("options", [H100, AITER])
def test_block_fp8_experts_divide_by_four_but_not_eight(options):
    assert "192" in refusal(QWEN, f"--venn-report={options} tp=8").split("error: ")[1]
    expect(QWEN, f"{options} tp=4", EXPERTS, "native")


def test_block_fp8_experts_need_aiter():
    expect(QWEN, f"{MI300X} tp=4", EXPERTS, "off_by_default", "aiter_moe_fp8")


def test_eight_latent_heads_are_native_on_h100():
    assert all(site["params"]["heads"] == 8 for site in expect(KIMI, f"{H100} tp=8", ATTEND, "native"))


def test_eight_latent_heads_are_padded_by_aiter():
    (site,) = expect(KIMI, f"{AITER} tp=8", ATTEND, "padded", "aiter_mla", "decode")
    assert site["padded"] == {"heads": 16}
    expect(KIMI, f"{MI300X} tp=8", ATTEND, "off_by_default", "aiter_mla", "decode")


def test_ungated_experts_are_native_on_h100():
    expect(NEMOTRON, H100, EXPERTS, "native", "triton_moe")
    expect(EXAMPLES / "nemotron-3.5-lightning", H100, EXPERTS, "native", "marlin_moe")


@pytest.mark.parametrize("options", [AITER, MI300X])
def test_ungated_experts_fall_back_on_mi300x(options):
    for site in expect(NEMOTRON, options, EXPERTS, "fallback", "triton_moe"):
        assert site["refused_by"] == "aiter_moe"


def test_ungated_experts_are_native_in_mlx():
    expect(NEMOTRON, MLX, EXPERTS, "native", "gather_matmul")
