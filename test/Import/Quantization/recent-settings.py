# REQUIRES: shared-data
# RUN: %pytest %s
"""The quantization settings of recent releases raise no question about a key or a value."""

import json

import pytest
from harness import SHARED, TINY, checkpoint, sites, sizes, venn

MOE = TINY | {"model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 128}


@pytest.mark.parametrize(
    "name, attention, experts",
    [
        ("deepseek-ai--DeepSeek-V4-Flash", "fp8/block128x128", "mxfp4/g32"),
        # Its NVFP4 entries name no module of this model, whose experts are thus as in DeepSeek's release.
        ("nvidia--DeepSeek-V4-Flash-NVFP4", "fp8/block128x128", "mxfp4/g32"),
        ("moonshotai--Kimi-K3", "bf16", "mxfp4/g32"),
        ("XiaomiMiMo--MiMo-V2-Flash", "fp8/block128x128", "fp8/block128x128"),
        ("mistralai--Mistral-Small-4-119B-2603", "fp8/tensor", "fp8/tensor"),
        ("microsoft--bitnet-b1.58-2B-4T", "ternary/tensor", "ternary/tensor"),
    ],
)
def test_settings_are_understood_on_a_model_of_a_known_type(name, attention, experts):
    config = json.loads((SHARED / "recent" / name / "config.json").read_text())
    config |= config.get("text_config", {})
    folder = checkpoint(MOE | {key: config[key] for key in config.keys() & {"quantization_config", "expert_dtype"}})
    found = sites(venn(folder, "modes=decode")["runs"][0])
    assert (found["attn.q"]["weight"], found["moe.experts_up"]["weight"]) == (attention, experts)
    assert all("matches no module" in question["detail"] for question in sizes(folder)["open_questions"])
