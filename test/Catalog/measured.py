# RUN: %pytest %s
"""vllm-cuda calls a site shared only where the timing tables cover it."""

import pytest
from harness import EXAMPLES, sites, venn

DECODE = "modes=decode rows=1"
FP8 = "precision=ffn.*:fp8/tensor:fp8/tensor"


@pytest.mark.parametrize(
    "model, options, site, family, is_shared",
    [
        ("llama-3.1-8b", DECODE, "attn.attend", "flash_attention_3", True),
        ("llama-3.1-8b", "modes=prefill", "attn.attend", "flash_attention_3", True),
        ("llama-3.1-8b", "modes=prefill prefill-rows=32768", "attn.attend", "flash_attention_3", False),
        ("llama-3.1-8b", "modes=verify", "attn.attend", "flash_attention_3", False),
        ("llama-3.1-8b", f"{DECODE} context=262144", "attn.attend", "flash_attention_3", False),
        ("llama-3.1-8b", "modes=multi_seq rows=4096", "attn.attend", "flash_attention_3", False),
        ("llama-3.1-8b", f"{DECODE} device=b200", "attn.attend", "flashinfer_trtllm_attention", True),
        ("llama-3.1-8b", f"{DECODE} device=l40s", "attn.attend", "flash_attention_2", True),
        ("llama-3.1-8b", f"{DECODE} device=l40s kv-dtype=fp8", "attn.attend", "flashinfer_attention", True),
        ("llama-3.1-8b", f"{DECODE} device=a100-sxm kv-dtype=fp8", "attn.attend", "flashinfer_attention", False),
        ("llama-3.1-8b", f"{DECODE} device=rtx-4090", "attn.attend", "flash_attention_2", False),
        ("llama-3.1-8b", DECODE, "ffn.down", "torch_linear", True),
        ("llama-3.1-8b", DECODE, "head.lm_head", "torch_linear", False),
        ("llama-3.1-8b", "modes=prefill prefill-rows=16384 device=a100-sxm", "ffn.down", "torch_linear", False),
        ("llama-3.1-8b", f"{DECODE} {FP8}", "ffn.down", "cutlass_fp8", True),
        ("qwen3-32b-fp8", "modes=prefill", "ffn.down", "deep_gemm", False),
        ("mixtral-8x7b", f"{DECODE} device=a100-sxm", "moe.experts_up", "triton_moe", True),
        ("mixtral-8x7b", f"{DECODE} device=a100-sxm", "moe.experts_down", "triton_moe", True),
        ("mixtral-8x7b", f"{DECODE} device=b200", "moe.experts_up", "trtllm_moe_bf16", False),
    ],
)
def test_site_is_shared_only_where_measured(model, options, site, family, is_shared):
    row = sites(venn(EXAMPLES / model, options)["runs"][0])[site]
    assert (row["family"], row["class"]) == (family, "shared" if is_shared else "shared_unmeasured")
