# REQUIRES: shared-data
# RUN: %pytest %s
"""What SGLang does with a model. The expected values come from running SGLang 1.0.1, or from its source."""

import pytest
from harness import ROOT, SHARED, assert_near, report, sizes

LIBRARY = f"library={ROOT}/data/libraries/sglang.toml"
MEMORY_BYTES = {"h100-sxm": 85.0e9, "b200": 191.5e9, "mi300x": 206.1e9}


def cell(name, device, tp=1):
    options = f"{LIBRARY} models={SHARED}/configs/{name} devices={device} tp={tp} memory-gb=1e6 cost=bound"
    return report("rlx-matrix-report", "/dev/null", options)["cells"][0]


def engine(name, device, tp=1):
    return sizes(SHARED / "configs" / name, f"{LIBRARY} device={device} tp={tp}")["engine"]


def choices(cell, *ops):
    return {choice["choice"] for choice in cell["engine"]["choices"] if choice["op"] in ops}


def findings(cell):
    return {rule["id"]: rule["finding"] for rule in cell["engine"]["rules"] if rule["finding"] != "none"}


@pytest.mark.parametrize(
    "name, device, backend, page_tokens",
    [
        ("Qwen--Qwen3-8B", "h100-sxm", "fa3", 1),
        ("Qwen--Qwen3-8B", "b200", "trtllm_mha", 64),
        ("microsoft--Phi-3-mini-128k-instruct", "b200", "fa4", 128),
        ("deepseek-ai--DeepSeek-V3", "b200", "trtllm_mla", 64),
        ("moonshotai--Kimi-K2-Instruct", "mi300x", "triton", 1),
    ],
)
def test_back_end_and_page_size(name, device, backend, page_tokens):
    found = cell(name, device, tp=8)
    assert choices(found, "rlx.attention", "rlx.latent_attention") == {backend}
    assert found["engine"]["settings"]["page_tokens"] == page_tokens


@pytest.mark.parametrize(
    "name, runner", [("deepseek-ai--DeepSeek-V3", "flashinfer_trtllm"), ("openai--gpt-oss-120b", "flashinfer_mxfp4")]
)
def test_experts_on_eight_b200(name, runner):
    assert choices(cell(name, "b200", tp=8), "rlx.expert_linear") == {runner}


@pytest.mark.parametrize("device, fraction", [("h100-sxm", 0.83), ("b200", 0.854), ("mi300x", 0.737)])
def test_memory_fraction(device, fraction):
    assert_near(1 - engine("Qwen--Qwen3-8B", device)["reserved_bytes"] / MEMORY_BYTES[device], fraction, 0.005)


@pytest.mark.parametrize("device, latent_bytes", [("h100-sxm", 2 * 576), ("b200", 576)])
def test_sparse_mla_has_an_fp8_cache_only_on_blackwell(device, latent_bytes):
    assert engine("deepseek-ai--DeepSeek-V3.2", device, tp=8)["kv_bytes_per_token"] == 61 * (latent_bytes + 132)


def test_modelopt_fp8_is_refused_before_ada():
    found = cell("nvidia--Llama-3.1-70B-Instruct-FP8", "a100-sxm")
    assert (found["verdict"], findings(found)) == ("blocked", {"modelopt_fp8_on_ampere": "refuses"})
    assert not findings(cell("nvidia--Llama-3.1-70B-Instruct-FP8", "h100-sxm"))


def test_an_unregistered_class_is_in_doubt():
    found = cell("EleutherAI--gpt-neox-20b", "h100-sxm")
    assert (found["verdict"], findings(found)) == ("unknown", {"unregistered_class": "doubts"})
