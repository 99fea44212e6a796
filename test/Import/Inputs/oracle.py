"""Writes seeded random variations of real configs, with the sizes that transformers gives them.

The corpus is $RLX_SHARED_DATA/configs, whose README defines both figures. Needs torch and transformers.
"""

import argparse
import copy
import csv
import json
import os
import random
import sys
import warnings
from pathlib import Path

import torch
import transformers
from huggingface_hub.errors import StrictDataclassClassValidationError

DROP = object()  # As a drawn value: leave the key out.
DROP_RATE = 0.15
ATTEMPTS = 1000

# Never dropped.
CORE = {
    *("num_hidden_layers", "hidden_size", "num_attention_heads", "vocab_size"),
    *("intermediate_size", "intermediate_size_mlp", "moe_intermediate_size"),
    *("n_layer", "n_embd", "n_head", "d_model", "ssm_cfg", "hybrid_override_pattern"),
}
QUANTIZATION = ("quantization", "quantization_config", "compression_config")
TOWERS = ("vision", "visual", "audio", "multi_modal_projector")

# Keys that repeat another setting, and are kept in step with it where the original has them.
ECHOES = {
    "attention_head_dim": lambda c: c.head_dim,
    "attn_type_list": lambda c: [1] * c.num_hidden_layers,
    "experts_per_token": lambda c: c.num_experts_per_tok,
    "n_ctx": lambda c: c.n_positions,
    "org_vocab_size": lambda c: c.vocab_size,
    "qk_head_dim": lambda c: c.qk_nope_head_dim + c.qk_rope_head_dim,
    "rotary_dim": lambda c: c.head_dim // 2,
    "sliding_window_size": lambda c: c.sliding_window,
}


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


# From a config file to a model.


def text_of(config):
    return config.get("text_config", config)


def decoder_type(config):
    if "ssm_cfg" in config:
        return "mamba2"
    if config.get("architectures") == ["MiniMaxM2ForCausalLM"]:
        return "minimax_m2"
    stated = text_of(config)["model_type"]
    return "deepseek_v3" if stated == "kimi_k2" else stated


def from_mamba_ssm(config):
    mixer = config["ssm_cfg"]
    expand, head_dim = mixer.get("expand", 2), mixer.get("headdim", 64)
    return {
        "num_hidden_layers": config["n_layer"],
        "hidden_size": config["d_model"],
        "vocab_size": config["vocab_size"] + -config["vocab_size"] % config.get("pad_vocab_size_multiple", 8),
        "tie_word_embeddings": config.get("tie_embeddings", True),
        "expand": expand,
        "head_dim": head_dim,
        "num_heads": config["d_model"] * expand // head_dim,
        "state_size": mixer.get("d_state", 128),
        "conv_kernel": mixer.get("d_conv", 4),
        "n_groups": mixer.get("ngroups", 1),
        "use_bias": mixer.get("bias", False),
        "use_conv_bias": mixer.get("conv_bias", True),
    }


def resolve(config):
    """The transformers config of a config file."""
    config = copy.deepcopy(config)
    kind = decoder_type(config)
    if kind == "mamba2":
        config = from_mamba_ssm(config)
    elif kind in ("deepseek_v3", "minimax_m2"):
        config = text_of(config)
    else:
        kind = config["model_type"]
    config.pop("model_type", None)
    config.pop("auto_map", None)
    # The towers do not count, so one layer of each will do.
    for tower in filter(None, map(config.get, ("vision_config", "audio_config"))):
        tower |= {"depth": 1, "num_hidden_layers": 1}
    return transformers.CONFIG_MAPPING[kind](**config)


def build(resolved):
    """The whole model, because a multimodal wrapper decides whether the embeddings are tied."""
    wrapped = resolved.get_text_config() is not resolved
    auto = transformers.AutoModelForImageTextToText if wrapped else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        return auto.from_config(resolved)


def cached_width(module):
    """The elements that one token adds to the cache of `module`, if it is an attention module."""
    parts = dict(module.named_children())
    if "kv_a_proj_with_mqa" in parts:
        return module.kv_a_proj_with_mqa.out_features
    if "k_proj" in parts:
        return module.k_proj.out_features + parts.get("v_proj", module.k_proj).out_features
    if "qkv_proj" in parts:
        return module.qkv_proj.out_features - module.o_proj.in_features
    if "query_key_value" in parts:
        return module.query_key_value.out_features // 3 * 2
    if "c_attn" in parts:
        return module.c_attn.nf // 3 * 2
    return 0


def measure(config):
    def in_decoder(named):
        return {name: item for name, item in named if not any(tower in name for tower in TOWERS)}

    model = build(resolve(config))
    parameters = in_decoder(model.named_parameters())
    return {
        "parameters": sum(parameter.numel() for parameter in parameters.values()),
        "kv_bytes_per_token_16bit": 2 * sum(map(cached_width, in_decoder(model.named_modules()).values())),
        "shapes": {name: list(parameter.shape) for name, parameter in parameters.items()},
    }


# Keeping a variation runnable.


def head_size(c):
    return getattr(c, "head_dim", None) or c.hidden_size // c.num_attention_heads


def rotary_size(c):
    return int(head_size(c) * (getattr(c, "rope_parameters", None) or {}).get("partial_rotary_factor", 1))


def divides(c, part, whole):
    return not (hasattr(c, part) and hasattr(c, whole)) or getattr(c, whole) % getattr(c, part) == 0


def attention_runs(c):
    if c.model_type == "gemma4_text":
        own = c.num_hidden_layers - c.num_kv_shared_layers
        layers = (c.per_layer_config[i] for i in range(c.num_hidden_layers))
        return set(c.layer_types) == set(c.layer_types[:own]) and all(
            c.num_attention_heads % layer.num_key_value_heads == 0 for layer in layers
        )
    if hasattr(c, "kv_lora_rank"):
        return c.num_key_value_heads == c.num_attention_heads
    if c.model_type == "hunyuan_v1_dense" and c.head_dim is None:
        return False
    return not hasattr(c, "num_attention_heads") or (
        divides(c, "num_key_value_heads", "num_attention_heads") and head_size(c) % 2 == 0 and rotary_size(c) % 2 == 0
    )


def routing_runs(c):
    if c.model_type == "gemma4_text":
        return not c.enable_moe_block or bool(c.num_experts and c.top_k_experts)
    if not hasattr(c, "num_experts_per_tok"):
        return True
    count = next(getattr(c, key) for key in ("n_routed_experts", "num_local_experts", "num_experts") if hasattr(c, key))
    top_k, groups, chosen = c.num_experts_per_tok, getattr(c, "n_group", 1), getattr(c, "topk_group", 1)
    if None in (top_k, groups, chosen) or count % groups or chosen > groups:
        return False
    # A group is scored by its two best experts.
    return (groups == 1 or count >= 2 * groups) and min(1, count) <= top_k <= count // groups * chosen


def state_runs(c):
    pairs = [
        ("linear_num_key_heads", "linear_num_value_heads"),
        ("mamba_n_groups", "mamba_n_heads"),
        ("n_groups", "mamba_num_heads"),
        ("n_groups", "num_heads"),
    ]
    return all(divides(c, *pair) for pair in pairs)


def fit_mrope(text, c):
    """Share the rotary frequencies out among the three multimodal position axes."""
    for rope in filter(None, map(text.get, ("rope_scaling", "rope_parameters"))):
        if "mrope_section" in rope:
            third, rest = divmod(rotary_size(c) // 2, 3)
            rope["mrope_section"] = [third + (i < rest) for i in range(3)]


def fit_longrope(text):
    """Phi-3 checks its per-frequency factors against the hidden size, whatever `head_dim` says."""
    rope = text.get("rope_scaling") or {}
    if "long_factor" not in rope:
        return
    if "head_dim" in text:
        text["rope_scaling"] = None
        return
    size = int(text["hidden_size"] // text["num_attention_heads"] * text.get("partial_rotary_factor", 1))
    rope |= {"long_factor": [2.0] * (size // 2), "short_factor": [1.0] * (size // 2)}


def assign(target, key, value):
    if value is DROP:
        target.pop(key, None)
    else:
        target[key] = value


def attempt(original, draw):
    """One variation, or None if the drawn values and the class defaults do not make a model."""

    def or_dropped(key, value):
        return DROP if key not in CORE and draw.random() < DROP_RATE else value

    config = copy.deepcopy(original)
    text, kind = text_of(config), decoder_type(config)
    values = draw.apply(RULES[kind])
    for key, value in values.items():
        assign(text, key, or_dropped(key, value))
    if text is not config:
        # Either level may be silent about tying, but they do not state opposites. Kimi's wrapper is not built.
        tie = "tie_word_embeddings"
        assign(config, tie, text.get(tie, DROP) if kind == "deepseek_v3" else or_dropped(tie, values[tie]))
    if kind == "mamba" and "n_layer" in text:
        text["n_layer"] = text["num_hidden_layers"]
    for key in ("pad_token_id", "bos_token_id", "eos_token_id"):
        if text.get(key) is not None:
            text[key] = 0
    echoes = [key for key in ECHOES if text.pop(key, DROP) is not DROP]
    fit_longrope(text)

    try:
        c = resolve(config).get_text_config()
    except StrictDataclassClassValidationError:
        return None
    if not (attention_runs(c) and routing_runs(c) and state_runs(c)):
        return None
    text |= {key: ECHOES[key](c) for key in echoes}
    fit_mrope(text, c)
    return config


def vary(original, seed):
    draw = Draw(seed)
    for _ in range(ATTEMPTS):
        if config := attempt(original, draw):
            return config
    raise RuntimeError(f"{seed}: no runnable variation in {ATTEMPTS} attempts")


def differences(old, new, prefix=""):
    changes = {}
    for key in sorted(old.keys() | new.keys()):
        if key == "text_config":
            changes |= differences(old[key], new[key], "text_config.")
        elif old.get(key, DROP) != new.get(key, DROP):
            changes[prefix + key] = new.get(key, "(dropped)")
    return changes


# The command.


def load(path):
    config = json.loads(path.read_text())
    for key in QUANTIZATION:
        config.pop(key, None)
        text_of(config).pop(key, None)
    return config


def verify(corpus, configs):
    with (corpus / "expected.tsv").open() as table:
        rows = {row.pop("folder"): row for row in csv.DictReader(table, delimiter="\t")}
    wrong = 0
    for folder, config in configs.items():
        measured = measure(config)
        actual = {column: str(measured[column]) for column in rows[folder]}
        if actual != rows[folder]:
            wrong += 1
            print(f"{folder}: {actual}, expected {rows[folder]}")
    print(f"{len(configs) - wrong} of {len(configs)} configs reproduce expected.tsv")
    return wrong == 0


def generate(configs, out, seed, variations):
    for folder, original in configs.items():
        for i in range(variations):
            # Seeded by name, so that --only and --variations do not change a variation.
            config = vary(original, f"{seed}/{folder}/{i}")
            target = out / f"{folder}-{i}"
            target.mkdir(parents=True, exist_ok=True)
            (target / "config.json").write_text(json.dumps(config, indent=2) + "\n")
            expected = {"changes": differences(original, config)} | measure(config)
            (target / "expected.json").write_text(json.dumps(expected) + "\n")
    print(f"wrote {len(configs) * variations} variations to {out}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", metavar="OUT_DIR", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--variations", type=int, default=3, help="per config")
    parser.add_argument("--only", metavar="SUBSTRING", default="", help="of the folder names to use")
    parser.add_argument("--verify", action="store_true", help="check the unvaried configs against expected.tsv")
    args = parser.parse_args()
    if not (args.out or args.verify):
        parser.error("give OUT_DIR or --verify")
    if "RLX_SHARED_DATA" not in os.environ:
        parser.error("set RLX_SHARED_DATA to the folder that holds configs/")

    corpus = Path(os.environ["RLX_SHARED_DATA"]) / "configs"
    paths = sorted(corpus.glob("*/config.json"))
    configs = {path.parent.name: load(path) for path in paths if args.only in path.parent.name}
    if not configs:
        parser.error(f"no config in {corpus} matches '{args.only}'")

    transformers.logging.set_verbosity_error()
    warnings.simplefilter("ignore")
    if args.verify:
        sys.exit(not verify(corpus, configs))
    generate(configs, args.out, args.seed, args.variations)


if __name__ == "__main__":
    main()
