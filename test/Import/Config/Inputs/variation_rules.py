"""What may vary in a config of each model type, for oracle.py."""

import random

DROP = object()  # As a drawn value: leave the key out.

# Drawing values. A rule maps keys to a list of choices or to a function of the draw so far.


class Draw(random.Random):
    """A random source that remembers the values drawn so far."""

    def apply(self, rules):
        self.values = {}
        for rule in rules:
            for key, source in rule.items():
                self.values[key] = source(self) if callable(source) else self.choice(source)
        return self.values

    def __getitem__(self, key):
        return self.values[key]

    @property
    def layers(self):
        return range(self["num_hidden_layers"])

    def divisor(self, number):
        return self.choice([d for d in range(1, number + 1) if number % d == 0])


def span(low, high, step=1):
    return range(low, high + 1, step)


def sometimes(source, otherwise=DROP):
    return lambda d: source(d) if d.random() < 0.5 else otherwise


def per_layer(*kinds):
    return lambda d: [d.choice(kinds) for _ in d.layers]


def some_layers(d):
    return [i for i in d.layers if d.random() < 0.4]


def divisor_of(key):
    return lambda d: d.divisor(d[key])


def multiple_of(key, factors):
    return lambda d: d[key] * d.choice(factors)


def up_to(key, low=0):
    return lambda d: d.randint(low, d[key])


def flags(*keys):
    return dict.fromkeys(keys, FLAG)


def experts(count, top_k="num_experts_per_tok", sizes=(2, 4, 6, 8, 12, 16, 24, 32)):
    return {count: sizes, top_k: lambda d: d.randint(min(1, d[count]), min(8, d[count]))}


def ssm_cfg(d):
    """The mixer options of mamba_ssm; each may be absent."""
    options = {"expand": [1, 2, 4], "headdim": [16, 32, 64], "d_state": STATE, "d_conv": CONV, "ngroups": [1, 2, 4]}
    options |= flags("bias", "conv_bias")
    return {"layer": "Mamba2"} | {key: d.choice(values) for key, values in options.items() if d.random() < 0.5}


def indexer_pattern(d):
    return "F" + "".join(d.choice("FS") for _ in d.layers[1:])


FLAG = [False, True]
LAYERS = span(1, 8)
HEADS = [2, 3, 4, 6, 8, 12, 16, 32]
HEAD_SIZE = span(16, 128, 16)
WIDTH = span(32, 768, 8)
VOCABULARY = span(500, 5000)
WINDOW = [16, 100, 512, 4096]
STATE = [8, 16, 24, 64]
CONV = span(2, 5)
SLIDING_OR_FULL = sometimes(per_layer("sliding_attention", "full_attention"))

SIZES = {
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "hidden_size": multiple_of("num_attention_heads", span(16, 64, 16)),
    "vocab_size": VOCABULARY,
    "tie_word_embeddings": FLAG,
}
MLP = {"intermediate_size": WIDTH}
KV_HEADS = {"num_key_value_heads": divisor_of("num_attention_heads")}
HEAD_DIM = {"head_dim": HEAD_SIZE}
DENSE = SIZES | MLP | KV_HEADS | HEAD_DIM
# For the types whose hidden size need not be a multiple of the heads.
FREE = DENSE | {"hidden_size": span(128, 1024, 32)}
# For the types whose checkpoints seldom state a head size.
PLAIN = DENSE | {"head_dim": sometimes(lambda d: d.choice(HEAD_SIZE))}
BIAS = flags("attention_bias")
ROTARY = {"partial_rotary_factor": [0.25, 0.5, 1.0]}
OPTIONAL_WINDOW = {"sliding_window": [None, *WINDOW]}
ALTERNATING = {"sliding_window": WINDOW, "layer_types": SLIDING_OR_FULL}
SOFT_CAP = [None, 20.0, 50.0]
GEMMA = DENSE | BIAS | ALTERNATING | {"final_logit_softcapping": SOFT_CAP}
QWEN_WINDOW = {"use_sliding_window": FLAG, "sliding_window": WINDOW, "max_window_layers": up_to("num_hidden_layers")}
QWEN_EXPERTS = experts("num_experts") | {"moe_intermediate_size": WIDTH}
QWEN_SCHEDULE = {"decoder_sparse_step": [1, 1, 2, 3], "mlp_only_layers": sometimes(some_layers, [])}
QWEN_SHARED = {"shared_expert_intermediate_size": WIDTH}
GATED_DELTA = {
    "full_attention_interval": span(1, 4),
    "layer_types": sometimes(per_layer("linear_attention", "full_attention")),
    "linear_conv_kernel_dim": CONV,
    "linear_key_head_dim": HEAD_SIZE,
    "linear_value_head_dim": HEAD_SIZE,
    "linear_num_key_heads": [1, 2, 4, 8, 16],
    "linear_num_value_heads": multiple_of("linear_num_key_heads", span(1, 4)),
}
QWEN3_5 = SIZES | KV_HEADS | HEAD_DIM | BIAS | GATED_DELTA | {"mtp_num_hidden_layers": [0, 1]}
GROUPED_EXPERTS = experts("n_routed_experts", sizes=[4, 8, 12, 16, 32]) | {
    "moe_intermediate_size": WIDTH,
    "n_group": lambda d: d.divisor(d["n_routed_experts"] // 2),
    "topk_group": up_to("n_group", 1),
    "norm_topk_prob": FLAG,
}
DEEPSEEK_EXPERTS = GROUPED_EXPERTS | {"n_shared_experts": span(0, 3), "first_k_dense_replace": span(0, 4)}
DRAFT = {"num_nextn_predict_layers": [0, 1]}
LATENT = (SIZES | MLP | BIAS | DEEPSEEK_EXPERTS) | {
    "num_key_value_heads": lambda d: d["num_attention_heads"],
    "q_lora_rank": sometimes(lambda d: d.choice(WIDTH), None),
    "kv_lora_rank": WIDTH,
    "qk_nope_head_dim": HEAD_SIZE,
    "qk_rope_head_dim": span(8, 64, 8),
    "v_head_dim": HEAD_SIZE,
}
INDEXED = (LATENT | DRAFT) | {
    "head_dim": [DROP],
    "q_lora_rank": WIDTH,
    "index_n_heads": span(1, 8),
    "index_head_dim": span(64, 160, 16),
    "index_topk": WINDOW,
    "mlp_layer_types": sometimes(per_layer("dense", "sparse")),
}
MAMBA = {
    "num_hidden_layers": LAYERS,
    "hidden_size": WIDTH,
    "vocab_size": VOCABULARY,
    "expand": span(1, 4),
    # Where it is stated, the inner width overrides `expand`.
    "intermediate_size": sometimes(lambda d: d["hidden_size"] * d.choice([d["expand"], 2])),
    "state_size": STATE,
    "conv_kernel": CONV,
    "time_step_rank": ["auto", 4, 12, 40],
} | flags("use_bias", "use_conv_bias", "tie_word_embeddings")
HYBRID_MAMBA = {"mamba_expand": span(1, 4), "mamba_d_state": STATE, "mamba_d_conv": CONV}
HYBRID_MAMBA |= flags("mamba_conv_bias", "mamba_proj_bias")

# By the model type of the text decoder. Later rules override earlier ones.
RULES = {
    "cohere": [PLAIN, BIAS, flags("use_qk_norm")],
    "deepseek_v2": [
        LATENT,
        {"mlp_bias": FLAG, "n_shared_experts": span(1, 3), "topk_method": ["greedy", "group_limited_greedy"]},
    ],
    "deepseek_v3": [LATENT, DRAFT],
    "deepseek_v32": [INDEXED],
    "falcon_mamba": [MAMBA],
    "gemma2": [GEMMA, {"attn_logit_softcapping": SOFT_CAP}],
    "gemma3_text": [GEMMA, {"attn_logit_softcapping": SOFT_CAP, "sliding_window_pattern": span(1, 6)}],
    "gemma4_text": [
        GEMMA,
        experts("num_experts", "top_k_experts"),
        flags("attention_k_eq_v", "enable_moe_block", "use_double_wide_mlp"),
        {
            "layer_types": lambda d: per_layer("sliding_attention", "full_attention")(d)[1:] + ["full_attention"],
            "moe_intermediate_size": WIDTH,
            "global_head_dim": HEAD_SIZE,
            "num_global_key_value_heads": sometimes(divisor_of("num_attention_heads"), None),
            "num_kv_shared_layers": lambda d: d.choice(d.layers),
            "hidden_size_per_layer_input": [0, 0, 16, 40],
            "vocab_size_per_layer_input": lambda d: d["vocab_size"] + d.choice([0, 24]),
        },
    ],
    "glm4_moe": [FREE, BIAS, ROTARY, DEEPSEEK_EXPERTS, DRAFT, flags("use_qk_norm")],
    "glm_moe_dsa": [
        INDEXED,
        {
            "index_topk_freq": span(1, 3),
            "index_skip_topk_offset": span(1, 3),
            "index_topk_pattern": sometimes(indexer_pattern),
            "indexer_types": sometimes(lambda d: ["full", *per_layer("full", "shared")(d)[1:]]),
        },
    ],
    "gpt2": [
        {
            "n_layer": LAYERS,
            "n_head": HEADS,
            "n_embd": multiple_of("n_head", span(16, 64, 16)),
            "n_inner": sometimes(lambda d: d.choice(WIDTH), None),
            "n_positions": [512, 1000, 2048],
            "vocab_size": VOCABULARY,
            "tie_word_embeddings": FLAG,
        }
    ],
    "gpt_neox": [SIZES, MLP, BIAS, flags("use_parallel_residual"), {"rotary_pct": [0.25, 0.5, 1.0]}],
    "gpt_oss": [FREE, BIAS, ALTERNATING, experts("num_local_experts")],
    "granite": [PLAIN, BIAS, flags("mlp_bias")],
    "granitemoehybrid": [
        PLAIN,
        BIAS,
        HYBRID_MAMBA,
        experts("num_local_experts", sizes=[0, 0, 4, 6, 16]),
        {
            "layer_types": per_layer("mamba", "attention"),
            "position_embedding_type": ["nope", "rope"],
            "shared_intermediate_size": WIDTH,
            "mamba_d_head": [4, 8, 16],
            "mamba_n_heads": lambda d: d["mamba_expand"] * d["hidden_size"] // d["mamba_d_head"],
            "mamba_n_groups": [1, 2, 4],
        },
    ],
    "hunyuan_v1_dense": [DENSE, BIAS],
    "jamba": [
        PLAIN,
        HYBRID_MAMBA,
        experts("num_experts", sizes=[1, 2, 4, 6, 16]),
        {
            "mamba_dt_rank": ["auto", 4, 12, 40],
            "attn_layer_period": span(1, 6),
            "attn_layer_offset": lambda d: d.randrange(d["attn_layer_period"]),
            "expert_layer_period": span(1, 4),
            "expert_layer_offset": lambda d: d.randrange(d["expert_layer_period"]),
        },
    ],
    "llama": [PLAIN, BIAS, flags("mlp_bias")],
    "llama4_text": [
        FREE,
        BIAS,
        experts("num_local_experts"),
        flags("use_qk_norm", "attn_temperature_tuning"),
        {
            "intermediate_size_mlp": WIDTH,
            "interleave_moe_layer_step": span(1, 3),
            "moe_layers": sometimes(some_layers),
            "no_rope_layer_interval": span(1, 4),
            "no_rope_layers": sometimes(per_layer(0, 1), []),
            "attention_chunk_size": WINDOW,
        },
    ],
    "mamba": [MAMBA],
    "mamba2": [
        {
            "n_layer": LAYERS,
            "d_model": span(128, 1024, 64),
            "vocab_size": VOCABULARY,
            "pad_vocab_size_multiple": [1, 8, 16, 64],
            "tie_embeddings": FLAG,
            "ssm_cfg": ssm_cfg,
        }
    ],
    "minimax_m2": [FREE, experts("num_local_experts")],
    "ministral3": [FREE, OPTIONAL_WINDOW],
    "mistral": [FREE, OPTIONAL_WINDOW],
    "mixtral": [PLAIN, OPTIONAL_WINDOW, experts("num_local_experts")],
    "nemotron_h": [
        FREE,
        GROUPED_EXPERTS,
        DRAFT,
        flags("mlp_bias", "use_bias", "use_conv_bias"),
        {
            "hybrid_override_pattern": lambda d: "".join(per_layer(*"ME*-")(d)),
            "n_groups": [1, 2, 4, 8],
            "mamba_num_heads": multiple_of("n_groups", span(1, 6)),
            "mamba_head_dim": [8, 16, 40, 64],
            "ssm_state_size": STATE,
            "conv_kernel": CONV,
            "moe_shared_expert_intermediate_size": WIDTH,
            "moe_latent_size": sometimes(lambda d: d.choice(WIDTH), None),
        },
    ],
    "olmo2": [PLAIN, BIAS],
    "phi3": [PLAIN, OPTIONAL_WINDOW, ROTARY],
    "qwen2": [PLAIN, QWEN_WINDOW],
    "qwen2_moe": [PLAIN, QWEN_WINDOW, QWEN_EXPERTS, QWEN_SCHEDULE, QWEN_SHARED, flags("qkv_bias", "norm_topk_prob")],
    "qwen2_vl": [SIZES, MLP, KV_HEADS, QWEN_WINDOW],
    "qwen3": [FREE, BIAS, QWEN_WINDOW],
    "qwen3_5_moe_text": [QWEN3_5, QWEN_EXPERTS, QWEN_SHARED],
    "qwen3_5_text": [QWEN3_5, MLP],
    "qwen3_moe": [FREE, BIAS, QWEN_WINDOW, QWEN_EXPERTS, QWEN_SCHEDULE, flags("norm_topk_prob")],
    "qwen3_next": [FREE, BIAS, ROTARY, GATED_DELTA, QWEN_EXPERTS, QWEN_SCHEDULE, QWEN_SHARED],
    "qwen3_vl_text": [FREE, BIAS],
}
