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
