# RUN: %pytest %s
"""What mlx-lm does to a checkpoint as it loads it."""

import pytest
from gguf_files import header
from harness import EXAMPLES, TINY, assert_near, checkpoint, sizes, venn

OPTIONS = "library=mlx device=m4-max"
INT4 = {"bits": 4, "group_size": 128}


def load(model):
    return sizes(model, OPTIONS)["engine"]


def quantized(method, **keys):
    return checkpoint(TINY | {"quantization_config": {"quant_method": method} | keys})


def list_refusals(model):
    return [rule["id"] for rule in load(model)["rules"] if rule["finding"] == "refuses"]


def test_deepseek_is_decoded_to_bf16():
    model = EXAMPLES / "deepseek-v3"
    assert_near(load(model)["weight_bytes"], 2 * sizes(model)["parameters"], 0.001)
    assert not list_refusals(model)
    assert "missing" not in {site["outcome"] for run in venn(model, OPTIONS)["runs"] for site in run["sites"]}


@pytest.mark.parametrize(
    "model, rule",
    [
        (checkpoint(TINY | {"model_type": "cwm"}), "model_types"),
        (header(), "gguf"),
        (quantized("fp8", activation_scheme="dynamic", weight_block_size=[128, 128]), "fp8"),
        (quantized("gptq", **INT4), "gptq"),
        (quantized("bitsandbytes", load_in_4bit=True, bnb_4bit_quant_type="nf4"), "quantizers"),
    ],
)
def test_refusals(model, rule):
    assert list_refusals(model) == [rule]


def test_dense_awq_loads():
    engine = load(quantized("awq", **INT4))
    assert engine["starts"] and "awq" in {rule["id"] for rule in engine["rules"]}


def test_the_cache_grows_in_steps():
    engine = load(checkpoint(TINY))
    assert engine["page_tokens"] == 256 and engine["kv_tokens"] % 256 == 0
