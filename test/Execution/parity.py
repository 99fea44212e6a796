# REQUIRES: oracle
# RUN: %python %s %oracle %S/Inputs/save_logits.py
"""Logits equal transformers', for a prompt and for cached decode; and would not without each feature."""

import json
import re
import subprocess
import sys
from pathlib import Path

from harness import SCRATCH, run, saved
from running import distance, logits
from tiny_models import MODELS

TOLERANCE = 1e-4
WINDOW = {"sliding_window": 4}
TRAINED = {"original_max_position_embeddings": 8}
YARN = TRAINED | {"rope_type": "yarn", "factor": 4.0, "beta_fast": 2, "beta_slow": 0.2}
LATENT = {"qk_nope_head_dim": 16, "qk_rope_head_dim": 8, "v_head_dim": 24, "routed_scaling_factor": 2.5}
INDEXED = LATENT | {"index_n_heads": 16, "index_head_dim": 16, "index_topk": 5}
DELTA = {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 8, "linear_value_head_dim": 12}


def rope(**parameters):
    return {"rope_parameters": {"rope_theta": 100.0} | parameters, "max_position_embeddings": 32}


# What makes each type's features matter within 14 tokens.
BITE = {
    "llama": rope(rope_type="llama3", factor=8.0, low_freq_factor=0.5, high_freq_factor=1.0, **TRAINED),
    "mistral": WINDOW,
    "ministral3": rope(**YARN, llama_4_scaling_beta=0.5),
    "qwen2": WINDOW | {"use_sliding_window": True, "max_window_layers": 2} | rope(**YARN),
    "qwen3": {"tie_word_embeddings": True} | rope(rope_type="linear", factor=3.0),
    "granite": {
        "embedding_multiplier": 3.0,
        "residual_multiplier": 0.5,
        "logits_scaling": 2.0,
        "attention_multiplier": 0.1,
    },
    "gemma2": WINDOW | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 24},
    "gemma3_text": WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 2, "query_pre_attn_scalar": 24},
    "gemma4_text": WINDOW | {"global_head_dim": 16, "hidden_size_per_layer_input": 8},
    "hunyuan_v1_dense": rope(rope_type="dynamic", alpha=1000.0, factor=1.0),
    "mamba": {"hidden_act": "gelu"},
    "phi3": {"partial_rotary_factor": 0.75},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_oss": WINDOW | rope(**YARN, truncate=False),
    "llama4_text": {"attention_chunk_size": 4, "floor_scale": 4, "attn_scale": 0.5},
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT | {"n_routed_experts": 8} | rope(**YARN, mscale=1.0, mscale_all_dim=0.7),
    "deepseek_v32": INDEXED,
    "glm_moe_dsa": INDEXED,
    **dict.fromkeys(["qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"], DELTA),
    "nemotron_h": {"n_groups": 2, "mamba_head_dim": 8, "ssm_state_size": 16, "routed_scaling_factor": 2.5},
}
configs = {kind: config | BITE.get(kind, {}) | {"model_type": kind} for kind, config in MODELS.items()}
configs["mxfp4"] = configs["gpt_oss"] | {"intermediate_size": 96}
# These scale by the length of the sequence, so only a whole prompt equals transformers' single pass.
FACTORS = {"short_factor": [1.0 + i / 8 for i in range(8)], "long_factor": [2.0 + i for i in range(8)]}
WHOLE = {
    "longrope": MODELS["phi3"] | {"model_type": "phi3"} | TRAINED | rope(rope_type="longrope", **FACTORS),
    "dynamic": configs["llama"] | rope(rope_type="dynamic", factor=4.0) | {"max_position_embeddings": 8},
}

folders = {name: Path(SCRATCH.name) / name for name in configs | WHOLE}
for name, config in (configs | WHOLE).items():
    folders[name].mkdir()
    (folders[name] / "config.json").write_text(json.dumps(config))
subprocess.run([*sys.argv[1:], SCRATCH.name], check=True)
expected = {name: json.loads((folder / "expected.json").read_text()) for name, folder in folders.items()}


def error(name, *options):
    return distance(logits(folders[name], [expected[name]["tokens"]], *options), expected[name]["logits"])


def graph(name, *passes, edit=lambda text: text):
    done = run(folders[name], *passes)
    assert done.returncode == 0, done.stderr
    return f"--ir={saved(edit(done.stdout), 'model.mlir')}"


errors = {name: error(name, "--steps=14" if name in WHOLE else "--steps=9,1") for name in folders}
print(*(f"{name}: {value:.1e}" for name, value in errors.items()), sep="\n")
assert max(errors.values()) <= TOLERANCE

for name, pattern, replacement in [
    ("llama", r"scaling llama3 (.*)scaling_params = \{.*?\}, ", r"\1"),
    ("mistral", r", window = 4 : i64", ""),
    ("gemma2", r", softcap = \S+ : f64", ""),
    ("gemma2", r"\{cap = \S+", "{cap = 1.0e+04"),
    ("gpt_oss", r" sinks %\w+(.*), !rlx.weight<4, f32>", r"\1"),
]:
    assert error(name, graph(name, edit=lambda text: re.sub(pattern, replacement, text))) > 100 * TOLERANCE, pattern  # noqa: B023


def without_rope(text):
    """Each RoPE's users get its operands."""
    for query, key, own_query, own_key in re.findall(r"(%\w+), (%\w+) = rlx\.rope (%\w+), (%\w+)", text):
        text = re.sub(rf"{key}\b(?! =)", own_key, re.sub(rf"{query}\b(?!, %\w+ =)", own_query, text))
    return text


assert error("qwen3", graph("qwen3", edit=without_rope)) > 100 * TOLERANCE

for name in ("gemma2", "gpt2", "gpt_oss", "deepseek_v3", "qwen3_next", "nemotron_h"):
    folder, tokens = folders[name], expected[name]["tokens"]
    prompts = [tokens[3:8], tokens, tokens[:-2:-1]]
    alone = [row for prompt in prompts for row in logits(folder, [prompt], "--steps=1")]
    # Prompts together, then a batch of single tokens, then steps that verify several.
    assert distance(logits(folder, prompts, "--steps=3,1,4"), alone) < 1e-5, name
    rewritten = graph(name, "--canonicalize", "--cse", "--rlx-fuse", "--canonicalize", "--cse")
    assert distance(logits(folder, prompts, "--steps=3,1,4", rewritten), alone) < 1e-5, name
