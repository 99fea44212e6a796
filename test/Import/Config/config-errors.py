# RUN: %pytest %s
"""A config whose keys contradict each other is refused at the key to change."""

import json

import pytest
from cases import named
from harness import TINY, checkpoint, refusal

LATENT = {"model_type": "deepseek_v32", "qk_rope_head_dim": 64, "q_lora_rank": 64, "index_topk": 8}
EXPERTS = {
    "model_type": "deepseek_v3",
    "first_k_dense_replace": 0,
    "n_routed_experts": 8,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 64,
}
MAMBA = {"model_type": "granitemoehybrid", "layer_types": ["mamba", "attention"], "mamba_d_head": "auto"}
FP8 = {"quant_method": "fp8"}

# The key at fault is the last of each change.
FAULTS = {
    "more-heads-than-channels": ({"num_attention_heads": 512}, "more heads than the hidden size of 256"),
    "odd-rotation": ({"head_dim": 63}, "RoPE would rotate 63"),
    "no-layer-to-share-with": (
        {"model_type": "gemma4_text", "num_kv_shared_layers": 2},
        "layer 0 has no earlier layer of its type to share with",
    ),
    "narrow-indexer": (LATENT | {"index_head_dim": 32}, "less than qk_rope_head_dim"),
    "indexer-without-query-rank": (
        {"model_type": "deepseek_v32", "index_topk": 8, "q_lora_rank": None},
        "a sparse-attention indexer needs one",
    ),
    "ragged-expert-groups": (EXPERTS | {"topk_group": 1, "n_group": 3}, "3 does not divide the 8 experts"),
    "too-many-top-groups": (EXPERTS | {"n_group": 2, "topk_group": 3}, "from 1 to the 2 groups"),
    "vanishing-expansion": (MAMBA | {"mamba_expand": 0.001}, "a factor that"),
    "ragged-mamba-heads": (
        MAMBA | {"mamba_n_heads": 3},
        "3 does not divide the 512 inner channels",
    ),
    "ragged-mamba-groups": (MAMBA | {"mamba_n_heads": 8, "mamba_n_groups": 3}, "3 does not divide the 8 Mamba heads"),
    "ragged-delta-heads": (
        {"model_type": "qwen3_next", "linear_num_value_heads": 4, "linear_num_key_heads": 3},
        "3 does not divide the 4 value heads",
    ),
}


def refused_at(key, config):
    """The error, which must point to the line of `key`."""
    lines = json.dumps(config, indent=2).splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if f'"{key}":' in text]
    error = refusal(checkpoint(config))
    assert f"config.json:{line}:" in error, error
    return error


@pytest.mark.parametrize("changes, words", named(FAULTS))
def test_contradiction_is_refused(changes, words):
    assert words in refused_at(list(changes)[-1], TINY | changes)


def test_settings_of_an_absent_layer_are_refused():
    config = TINY | {"model_type": "gemma4_text", "per_layer_config": {"7": {"head_dim": 64}}}
    assert "expected the number of an attention layer" in refused_at("7", config)


def test_block_of_one_size_is_refused():
    config = TINY | {"quantization_config": FP8 | {"weight_block_size": [128]}}
    assert "two sizes, such as [128, 128]" in refused_at("weight_block_size", config)


def test_malformed_regular_expression_is_refused():
    config = TINY | {"quantization_config": FP8 | {"ignored_layers": ["re:(a"]}}
    assert "cannot read this regular expression" in refusal(checkpoint(config))


def test_missing_key_lists_the_unread_numbers():
    config = {key: value for key, value in TINY.items() if key != "hidden_size"} | {"model_type": "new", "zz": 256}
    assert "these numbers were not read: zz = 256" in refusal(checkpoint(config))


def with_architectures(**files):
    folder = checkpoint(TINY | {"model_type": "mine"})
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(f'schema = "rlx.architecture/1"\n{text}')
    return folder


def test_architectures_that_extend_each_other_are_refused():
    # The built-in llava extends llama, and the user's llama hides the built-in one.
    folder = with_architectures(mine='extends = "llava"', llama='extends = "llava"')
    assert "the files extend each other" in refusal(folder)


def test_packed_projections_with_a_gate_are_refused():
    folder = with_architectures(mine='extends = "phi3"\n[fixed]\nattn_output_gate = true')
    assert "packed projections cannot be gated" in refusal(folder)


def test_role_without_a_module_is_refused():
    error = refusal(with_architectures(mine='extends = "llama"\n[modules]\n"attn.q" = []'))
    assert "mine.toml:4:1: " in error and "expected the name of a checkpoint module" in error, error
