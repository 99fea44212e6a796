# RUN: %pytest %s
"""What vLLM at 017e9f4 does with models that release 0.1 got wrong."""

from pathlib import Path

import pytest
from harness import SHARED, TINY, assert_near, checkpoint, sizes, venn

CASES = Path(__file__).parent / "Inputs/cases"
GIB = 2**30

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared configs")


def target(device):
    return f"library=vllm-{'rocm' if device == 'mi300x' else 'cuda'}@017e9f4 device={device}"


def match(model, device="h100-sxm", options=""):
    return venn(model, f"{target(device)} {options}")


def engine(model, device="h100-sxm", options=""):
    return sizes(model, f"{target(device)} utilization=0.9 {options}")["engine"]


def kernels(report, op):
    """Each family that runs `op` in some mode, with the engine's name for it."""
    sites = [site for run in report["runs"] for site in run["sites"] if site["op"] == op]
    return {(site["stand_in"] or site["family"], site["engine_choice"]) for site in sites}


def findings(state):
    return {rule["id"]: rule["finding"] for rule in state["rules"] if rule["finding"] != "none"}


TRITON = {("triton_attention", "TRITON_ATTN")}
FLASH_ATTENTION_4 = {("flash_attention_4", "FLASH_ATTN4")}


@needs_shared
def test_gpt_oss_runs_on_eight_gpus():
    report = match(SHARED / "configs/openai--gpt-oss-120b", "b200", "tp=8")
    assert report["verdict"] == "runs"
    assert {choice for _, choice in kernels(report, "rlx.expert_linear")} == {"FLASHINFER_TRTLLM_MXFP4_BF16"}


@pytest.mark.parametrize(
    ("device", "expected"), [("h100-sxm", TRITON), ("a100-sxm", TRITON), ("b200", FLASH_ATTENTION_4)]
)
def test_gemma_3_with_images_needs_prefix_attention(device, expected):
    assert kernels(match(CASES / "gemma3-vlm", device), "rlx.attention") == expected


@pytest.mark.parametrize("device", ["h100-sxm", "rtx-4090", "a100-sxm", "b200", "mi300x"])
def test_gemma_4_has_one_back_end_for_all_layers(device):
    expected = FLASH_ATTENTION_4 if device == "h100-sxm" else TRITON
    assert kernels(match(CASES / "gemma4-31b", device), "rlx.attention") == expected


@needs_shared
def test_gemma_4_with_an_fp8_cache_is_refused_on_an_a100():
    report = match(SHARED / "configs/nvidia--Gemma-4-31B-IT-NVFP4", "a100-sxm")
    assert report["verdict"] == "blocked"
    assert findings(report["engine"]) == {"triton_fp8_cache": "refuses"}


@needs_shared
def test_an_f32_checkpoint_runs_in_bf16():
    report = match(SHARED / "configs/google--gemma-2-9b")
    assert {site["outcome"] for run in report["runs"] for site in run["sites"]} == {"native"}
    assert_near(report["runs"][0]["total_us"], 8300, 0.05)


@needs_shared
def test_the_hip_decode_kernel_refuses_a_hybrids_pages():
    report = match(SHARED / "configs/ai21labs--Jamba-v0.1", "mi300x")
    assert report["engine"]["settings"]["page_tokens"] == 80
    assert kernels(report, "rlx.attention") == {("rocm_triton_attention", "ROCM_ATTN")}


@needs_shared
def test_tensorrt_llm_refuses_unnormalized_softmax_routing():
    report = match(SHARED / "configs/deepseek-ai--DeepSeek-V2-Lite", "b200")
    assert kernels(report, "rlx.expert_linear") == {("flashinfer_cutlass_moe", "FLASHINFER_CUTLASS")}


def test_asymmetric_gptq_is_refused():
    report = match(CASES / "gptq-asymmetric")
    assert report["verdict"] == "blocked"
    assert findings(report["engine"]) == {"asymmetric_gptq": "refuses"}


def test_70b_in_fp8_does_not_start_on_one_h100():
    state = engine(CASES / "fp8-70b", options="context=16000")
    assert state["starts"] is False and state["kv_tokens"] == 0
    assert_near(state["weight_bytes"], 67.72 * GIB, 0.005)
    assert_near(state["reserved_bytes"], 5 * GIB, 0.2)


def test_sparse_latents_are_sized_as_engines_store_them():
    options = "context=975424 tp=8"
    per_token = engine(CASES / "dsv32", "b200", f"{options} kv-dtype=fp8")["kv_bytes_per_token"]
    assert per_token == 61 * (656 + 132)
    assert_near(per_token * 975424, 43.67 * GIB, 0.001)
    assert engine(CASES / "dsv32", "b200", options)["kv_bytes_per_token"] == 78324


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("LlamaForCausalLM", {}),
        ("NovelForCausalLM", {"unregistered_class": "doubts"}),
        ("AquilaForCausalLM", {"dropped_class": "refuses"}),
    ],
)
def test_a_class_that_is_not_registered_is_a_finding(name, expected):
    assert findings(match(checkpoint(TINY | {"architectures": [name]}))["engine"]) == expected


def test_a_config_that_names_no_class_has_no_finding():
    assert findings(match(checkpoint(TINY))["engine"]) == {}
