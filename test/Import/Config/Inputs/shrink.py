"""Shrink the default config of each type, and save it with its sizes. Usage: shrink.py FOLDER SEED CASE...

A case is a model type, or "variants" for all of VARIANTS. Seed 0 gives the smallest sizes, and any other draws them.
A negative seed also flips the config's switches.
"""

import dataclasses
import json
import random
import re
import sys
from pathlib import Path

import transformers
from measure import build, save_sizes

ATTEMPTS = 50
# These change no weight and no logit, or make the model something other than a decoder.
KEPT_SWITCHES = re.compile(
    r"use_cache|return_dict|output_.*|is_(encoder_)?decoder|add_cross_attention|use_mamba_kernels|use_mem_eff_path"
)


def draw_sizes(draw, seed):
    """A value for each key that a pattern matches. The first match counts."""

    def size(*choices):
        return draw.choice(choices) if seed else choices[0]

    heads, head, layers = size(4, 8, 12), size(16, 32), size(4, 5, 7)
    hidden, kv_heads = heads * head, size(2, 4, 1)
    return {
        r"hidden_size|d_model|n_embd": hidden,
        r"num_hidden_layers|n_layers?|num_layers": layers,
        r"(num_)?attention_heads|n_heads?|num_heads": heads,
        r"num_key_value_heads|num_kv_heads": kv_heads,
        r"head_dim|kv_channels": head,
        r"vocab_size(_per_layer_input)?": size(96, 130),
        r"(moe|shared_expert|shared)_intermediate_size|expert_ffn_hidden_size|share_expert_dim": size(48, 24),
        r"(dense_)?intermediate_size(_mlp)?|ffn_dim|ffn_hidden_size": size(80, 144),
        r"num_(local_)?experts|n_routed_experts|moe_num_experts": size(8, 12),
        r"num_experts_per_tok|moe_k|moe_topk": size(2, 3),
        r"zero_expert_num": size(4, 2),
        r"n_group": 2,
        r"topk_group|first_k_dense_replace|num_dense_layers|mamba_n_groups": 1,
        r"sliding_window|(attention_)?window_size|attention_chunk_size": size(4, 6),
        r"local_attention|rotary_dim|qk_rope_head_dim": 8,
        r"kv_lora_rank|v_head_dim": size(24, 40),
        r"q_lora_rank": size(40, 56),
        r"qk_nope_head_dim|index_head_dim|linear_(key_|value_)?head_dim": 16,
        r"(laurel|adapter|gated_norm|o_lora)_rank|hidden_size_per_layer_input": size(8, 12),
        r"index_n_heads": 16,
        r"index_topk": 5,
        r"o_groups|linear_num_key_heads|index_block_size|num_kv_shared_layers": 2,
        r"(mamba_n|n_mamba|linear_num(_value)?)_heads|mamba_num_heads": 4,
        r"mamba_d_state|state_size|ssm_state_size|mamba_head_dim|mamba_chunk_size|chunk_size": 8,
        r"mamba_d_ssm|global_head_dim": 32,
        r"block_multiple_of": 16,
        r"pad_token_id": 0,
    }


def cycle(*names):
    return lambda config: [names[layer % len(names)] for layer in range(config["num_hidden_layers"])]


def same(key, factor=1):
    return lambda config: config[key] * factor


ALTERNATING = {"layer_types": cycle("sliding_attention", "full_attention")}
ALL_HEADS = {"num_key_value_heads": same("num_attention_heads")}
TOWER = {"num_hidden_layers": 1, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8, "beta_fast": 2, "beta_slow": 0.2}
CONVOLVING = {"layer_types": cycle("conv", "full_attention")}
SPARSE = {
    "index_n_heads": 2,
    "index_topk_blocks": 3,
    "index_head_dim": same("head_dim"),
    "num_key_value_heads": 2,
    "swiglu_limit": 1.0,
} | {
    "layer_types": cycle("full_attention", "minimax_m3_sparse"),
    "mlp_layer_types": cycle("dense", "sparse"),
}
# What a default config needs in order to run when it is small, or to show its mechanisms within 14 tokens.
SETTINGS = {
    "cohere2_moe": {"first_k_dense_replace": 1, "num_shared_experts": 1, "prefix_dense_intermediate_size": 56},
    "bamba": {"attn_layer_indices": [1]},
    "deepseek_v4": {
        "compress_rates": {"compressed_sparse_attention": 2, "heavily_compressed_attention": 3},
        "layer_types": cycle("sliding_attention", "compressed_sparse_attention", "heavily_compressed_attention"),
        "rope_parameters": YARN,
    }
    | {"num_key_value_heads": 1, "partial_rotary_factor": 0.5, "index_topk": 3, "swiglu_limit": 1.0},
    "falcon_h1": {f"{name}_multiplier": 0.7 for name in ("key", "attention_in", "attention_out", "ssm_in", "ssm_out")}
    | {"mlp_multipliers": [0.8, 1.3], "ssm_multipliers": [0.6, 0.8, 1.2, 1.4, 0.9], "mamba_n_groups": 2},
    "gemma3n_text": ALTERNATING | {"activation_sparsity_pattern": cycle(0.7, 0.0)},
    "gemma4_text": ALTERNATING | {"num_kv_shared_layers": 0},
    "gemma4_unified_text": {"num_kv_shared_layers": 0, "global_head_dim": 32},
    "gpt_neo": {"attention_types": lambda config: [[["global", "local"], 2]], "num_layers": 4},
    "granite_swa": {"layer_rope_theta": cycle(100.0, 0, 1e4)},
    "granitemoehybrid": {"layer_types": cycle("mamba", "attention")},
    "hrm_text": {"num_hidden_layers": 2, "L_cycles": 2, "embedding_scale": 3.0},
    "hy_v4": {"swiglu_limit": 1.0},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kimi_linear": {"layer_types": cycle("linear_attention", "full_attention")},
    "laguna": ALTERNATING | {"moe_router_logit_softcapping": 1.5, "num_attention_heads_per_layer": cycle(8, 4)},
    "lfm2": CONVOLVING,
    "lfm2_moe": CONVOLVING,
    "longcat_flash": {"num_layers": 2, "num_hidden_layers": 4, "head_dim": 8},
    "mamba2": {"head_dim": lambda config: config["hidden_size"] * 2 // config["num_heads"], "n_groups": 2},
    "mellum": ALTERNATING,
    "mimo_v2_flash": {"head_dim": 24, "num_key_value_heads": 2},
    "minimax": {f"{name}_{part}_factor": 1.2 for name in ("linear_attn", "mlp") for part in ("alpha", "beta")}
    | {"sliding_window": None, "mlp_beta_factor": 0.8},
    "minimax_m3_vl": SPARSE,
    "minimax_m3_vl_text": SPARSE,
    "mistral4": {"rope_parameters": YARN | {"rope_theta": 100.0, "llama_4_scaling_beta": 0.5, "mscale_all_dim": 1.0}},
    "moshi": {"sliding_window": 3000},
    "mpt": {"attn_config": {"clip_qkv": 1.0}},
    "nemotron_h": {"hybrid_override_pattern": "M*E-", "num_hidden_layers": 4, "n_groups": 2, "sliding_window": None},
    "olmo": {"clip_qkv": 1.0},
    # Transformers saves its convolution in equal thirds, which is right only for equal widths.
    "olmo_hybrid": {"linear_num_value_heads": 2},
    "olmoe": {"clip_qkv": 1.0},
    "phimoe": {"router_jitter_noise": 0.2, "num_experts_per_tok": 2},
    "step3p7": ALTERNATING
    | {"num_sliding_attention_heads": same("num_attention_heads", 2), "swiglu_limits": cycle(0.5)}
    | {"swiglu_limits_shared": cycle(0.0, 0.7), "mlp_layer_types": cycle("dense", "sparse")},
    "zamba": {"layers_block_type": cycle("mamba", "hybrid")},
    "zamba2": ALL_HEADS | {"layers_block_type": cycle("hybrid", "mamba", "hybrid"), "num_mem_blocks": 2},
}
# Forms of a type that published checkpoints have, and its default does not.
VARIANTS = {
    "bloom+odd": {"n_head": 6, "hidden_size": 48, "apply_residual_connection_post_layernorm": True},
    "falcon+40b": {"new_decoder_architecture": True},
    "falcon+rw": {"alibi": True, "multi_query": False, "parallel_attn": False, "bias": True, "num_kv_heads": 4},
    "falcon_h1+norm": {"mamba_rms_norm": True, "mamba_norm_before_gate": False},
    "minimax_m3_vl+wrapper": {},
    "opt+350m": {"do_layer_norm_before": False, "word_embed_proj_dim": 32},
    "stablelm+12b": {"qk_layernorm": True, "use_parallel_residual": True},
    "zamba2+adapters": {"use_shared_attention_adapter": True, "use_mem_rope": True},
}


def shrink(case, draw, seed):
    kind = case.split("+")[0]
    if f"{kind}_text" in transformers.CONFIG_MAPPING and not case.endswith("+wrapper"):
        kind += "_text"
    default = transformers.AutoConfig.for_model(kind)
    text = getattr(default, "text_config", None) or default
    sizes, config = draw_sizes(draw, seed), {}
    for field in dataclasses.fields(text):
        patterns = [pattern for pattern in sizes if re.fullmatch(pattern, field.name)]
        if patterns:
            config[field.name] = sizes[patterns[0]]
        elif seed < 0 and isinstance(field.default, bool) and not KEPT_SWITCHES.fullmatch(field.name):
            config[field.name] = draw.random() < 0.5
    if "kv_lora_rank" in config:
        config |= {"num_key_value_heads": config["num_attention_heads"]}
        config.pop("head_dim", None)
    for key, value in (SETTINGS.get(kind, {}) | VARIANTS.get(case, {})).items():
        config[key] = value(config) if callable(value) else value
    return {"model_type": kind} | (config if text is default else {"text_config": config, "vision_config": TOWER})


def save(case, folder, seed):
    draw = random.Random(f"{seed}/{case}")
    for attempt in range(ATTEMPTS):
        config = shrink(case, draw, seed)
        try:
            model = build(config)
            break
        except Exception:
            # Some switches do not go together.
            if not seed or attempt == ATTEMPTS - 1:
                raise
    folder.mkdir(parents=True)
    for name in ("config.json", "stated.json"):
        (folder / name).write_text(json.dumps(config))
    save_sizes(model, folder)


if __name__ == "__main__":
    for case in sys.argv[3:]:
        for name in VARIANTS if case == "variants" else [case]:
            save(name, Path(sys.argv[1]) / name, int(sys.argv[2]))
