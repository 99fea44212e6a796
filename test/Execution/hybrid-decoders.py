# REQUIRES: oracle
# RUN: %pytest %s
"""Decoders with recurrent layers or latent attention, through the kernels of each back end, in bf16."""

import json
from functools import cache

import pytest
from model_types import ask_oracle
from running import distance, logits
from tiny_models import BITING, DENSE

# Heads are multiples of 16, so that the matrix unit can take them.
LATENT = {"kv_lora_rank": 32, "q_lora_rank": 40, "qk_nope_head_dim": 16, "qk_rope_head_dim": 16, "v_head_dim": 16}
KIMI = {"head_dim": 16, "num_heads": 2, "kda_layers": [1], "full_attn_layers": [2]}
CHANGES = {
    "deepseek_v3": LATENT,
    "deepseek_v32": LATENT | {"index_head_dim": 32, "index_topk": 12},
    "qwen3_next": {"linear_key_head_dim": 16, "linear_value_head_dim": 32, "full_attention_interval": 2},
    "nemotron_h": {"mamba_head_dim": 16, "num_hidden_layers": 4, "chunk_size": 8},
    "mamba": {},
    "kimi_linear": DENSE
    | LATENT
    | {"model_type": "kimi_linear", "num_key_value_heads": 4, "linear_attn_config": KIMI, "eos_token_id": 2}
    | {"num_experts": 4, "num_experts_per_token": 2, "moe_intermediate_size": 48, "num_hidden_layers": 2},
}
STEPS = {
    "prefill, chunk, decode": (slice(1), ["--steps=11,6,1,1", "--variant=scan_chunked:c16_w4,latent_expanded"]),
    "ragged": (slice(1, 3), ["--steps=8", "--ragged=1"]),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, changes in CHANGES.items():
        config = BITING.get(name, {}) | {"num_hidden_layers": 2, "dtype": "bfloat16"} | changes
        (folder / name).mkdir()
        (folder / name / "config.json").write_text(json.dumps(config))
    ask_oracle("Execution/Inputs/save_logits.py", folder)
    return folder


@cache
def run_on_the_cpu(folder, prompt):
    return logits(folder, [prompt], "--activations=model")


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("device", ["h100-sxm", "mi300x", "m4-max"])
@pytest.mark.parametrize("name", CHANGES)
def test_logits_are_those_of_the_cpu_reference(models, name, device, steps):
    which, options = STEPS[steps]
    prompts = json.loads((models / name / "prompts.json").read_text())[which]
    actual = logits(models / name, prompts, "--on=emulator", f"--device={device}", *options)
    expected = [row for prompt in prompts for row in run_on_the_cpu(models / name, tuple(prompt))]
    error = distance([sum(actual, [])], [sum(expected, [])])
    print(f"{name} on {device}, {steps}: {error:.1e}, and {distance(actual, expected):.1e} in the worst row")
    assert error <= 2e-2
