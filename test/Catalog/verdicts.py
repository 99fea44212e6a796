# RUN: %python %s
"""The built-in libraries give the verdicts that were read from vLLM, AITER and MLX for seven known cases."""

import json

from harness import EXAMPLES, TINY, checkpoint, refusal, venn

H100 = "library=vllm-cuda device=h100-sxm"
MI300X = "library=vllm-rocm device=mi300x"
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
llama = EXAMPLES / "llama-3.1-8b"
for options in (H100, AITER, MLX):
    expect(llama, options, None, "native")
expect(llama, MI300X, ATTEND, "off_by_default", "aiter_flash_attention", "prefill")
expect(llama, MI300X, ATTEND, "native", "hip_paged_decode", "decode")

# Heads of 256, as in Qwen3.5.
wide = checkpoint(TINY | {"head_dim": 256})
expect(wide, H100, ATTEND, "native")
expect(wide, AITER, ATTEND, "native", "aiter_flash_attention")
assert assembly(llama) and not assembly(wide)
expect(wide, MI300X, ATTEND, "off_by_default", "aiter_flash_attention")
expect(wide, MLX, ATTEND, "native", "sdpa_vector", "decode")
expect(wide, MLX, ATTEND, "fallback", "unfused_attention", "prefill")

# Heads of 512, as in Gemma 4's global layers. vLLM offers AITER's unified attention even without the switch.
widest = checkpoint(TINY | {"head_dim": 512})
expect(widest, H100, ATTEND, "native", ("flash_attention_4", "flashinfer_attention"))
for options in (AITER, MI300X):
    expect(widest, options, ATTEND, "native", "aiter_unified_attention")
expect(widest, "library=vllm-rocm device=mi250x", ATTEND, "fallback", "triton_attention")
expect(widest, MLX, ATTEND, "fallback", "unfused_attention")

# gpt-oss: sinks and MXFP4 experts.
gpt_oss = checkpoint(TINY | {
    "model_type": "gpt_oss", "hidden_size": 2880, "intermediate_size": 2880, "num_attention_heads": 64,
    "num_key_value_heads": 8, "head_dim": 64, "sliding_window": 128, "num_local_experts": 32, "num_experts_per_tok": 4,
    "quantization_config": {
        "quant_method": "mxfp4",
        "modules_to_not_convert": ["model.layers.*.self_attn", "model.layers.*.mlp.router", "lm_head"],
    },
})  # fmt: skip
assert all(site["params"]["sinks"] for site in expect(gpt_oss, H100, ATTEND, "native", "flash_attention_3"))
for site in expect(gpt_oss, H100, EXPERTS, "native"):
    assert (site["weight"], site["activation"]) == ("mxfp4/g32", "bf16")
for options in (AITER, MI300X):
    for site in expect(gpt_oss, options, EXPERTS, "fallback", "triton_moe_mxfp4"):
        assert site["refused_by"].startswith("aiter_moe_mxfp4")
expect(gpt_oss, MLX, None, "native")

# Block FP8 experts 1,536 wide: an eighth is not a whole number of blocks, and a quarter is.
qwen = EXAMPLES / "qwen3-235b-a22b-fp8"
for options in (H100, AITER):
    assert "192" in refusal(qwen, f"--venn-report={options} tp=8").split("error: ")[1]
    expect(qwen, f"{options} tp=4", EXPERTS, "native")
expect(qwen, f"{MI300X} tp=4", EXPERTS, "off_by_default", "aiter_moe_fp8")

# Kimi K2 is DeepSeek V3 with 64 heads, which leaves 8 to a rank. Only decode attends over the latents.
kimi = example("deepseek-v3", model_type="kimi_k2", num_attention_heads=64, num_nextn_predict_layers=0)
assert all(site["params"]["heads"] == 8 for site in expect(kimi, f"{H100} tp=8", ATTEND, "native"))
(site,) = expect(kimi, f"{AITER} tp=8", ATTEND, "padded", "aiter_mla", "decode")
assert site["padded"] == {"heads": 16}
expect(kimi, f"{MI300X} tp=8", ATTEND, "off_by_default", "aiter_mla", "decode")

# Nemotron-H's ungated experts, in bf16 and in weight-only NVFP4.
nemotron = example("nemotron-3.5-lightning", quantization_config=None)
expect(nemotron, H100, EXPERTS, "native", "triton_moe")
expect(EXAMPLES / "nemotron-3.5-lightning", H100, EXPERTS, "native", "marlin_moe")
for options in (AITER, MI300X):
    for site in expect(nemotron, options, EXPERTS, "fallback", "triton_moe"):
        assert site["refused_by"] == "aiter_moe"
expect(nemotron, MLX, EXPERTS, "native", "gather_matmul")
