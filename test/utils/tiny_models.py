"""A small config of each model type that transformers has."""

CORE = {"num_hidden_layers": 4, "hidden_size": 64, "num_attention_heads": 4, "vocab_size": 96, "pad_token_id": None}
DENSE = CORE | {"num_key_value_heads": 2, "intermediate_size": 80}
HEAD = DENSE | {"head_dim": 32}
ROUTED = {"num_experts_per_tok": 2, "moe_intermediate_size": 48}
LOCAL = HEAD | {"num_local_experts": 4, "num_experts_per_tok": 2}
GROUPED = ROUTED | {"n_routed_experts": 4, "n_group": 2, "topk_group": 1, "first_k_dense_replace": 1}
LATENT = DENSE | GROUPED | {"num_key_value_heads": 4, "kv_lora_rank": 24, "q_lora_rank": 40}
QWEN_MOE = HEAD | ROUTED | {"num_experts": 4, "shared_expert_intermediate_size": 56}
NO_DRAFT = {"num_nextn_predict_layers": 0}
MODELS = {
    **dict.fromkeys(["llama", "mistral", "ministral3", "qwen2", "qwen3", "olmo2", "granite"], HEAD),
    **dict.fromkeys(["hunyuan_v1_dense", "gemma2", "gemma3_text", "qwen3_5_text"], HEAD),
    **dict.fromkeys(["mixtral", "minimax_m2", "gpt_oss"], LOCAL),
    **dict.fromkeys(["qwen2_moe", "qwen3_moe", "qwen3_next", "qwen3_5_moe_text"], QWEN_MOE),
    **dict.fromkeys(["deepseek_v2", "deepseek_v3", "deepseek_v32", "glm_moe_dsa"], LATENT | NO_DRAFT),
    **dict.fromkeys(["mamba", "falcon_mamba", "gpt2"], CORE),
    "phi3": DENSE,
    "gpt_neox": CORE | {"intermediate_size": 80},
    "cohere": DENSE | {"use_qk_norm": True},
    "glm4_moe": HEAD | GROUPED | NO_DRAFT | {"attention_bias": True},
    "llama4_text": LOCAL | {"interleave_moe_layer_step": 2, "intermediate_size_mlp": 72},
    "gemma4_text": HEAD
    | {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 48}
    | {"vocab_size_per_layer_input": 96, "attention_k_eq_v": True, "num_global_key_value_heads": 1},
    "mamba2": CORE | {"num_heads": 2},
    "jamba": DENSE | {"num_experts": 4, "attn_layer_period": 2, "attn_layer_offset": 1},
    "granitemoehybrid": DENSE | {"layer_types": ["mamba", "attention"] * 2, "mamba_n_heads": 4},
    "nemotron_h": HEAD | GROUPED | {"hybrid_override_pattern": "M*E-", "moe_latent_size": 24, "mamba_num_heads": 8},
}
MODELS["mamba2"] |= {"n_groups": 2}
# A key that its type does not read would be an open question.
UNREAD = dict.fromkeys(["mamba", "mamba2", "falcon_mamba"], "num_attention_heads")
UNREAD |= {"qwen3_moe": "shared_expert_intermediate_size", "nemotron_h": "first_k_dense_replace"}
MODELS = {kind: {key: it for key, it in config.items() if key != UNREAD.get(kind)} for kind, config in MODELS.items()}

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
BITING = {kind: config | BITE.get(kind, {}) | {"model_type": kind} for kind, config in MODELS.items()}
