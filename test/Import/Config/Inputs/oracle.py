"""Writes seeded random variations of real configs, with the sizes that transformers gives them.

The corpus is $RLX_SHARED_DATA/configs, whose README defines both figures. Needs torch and transformers.
"""

import argparse
import copy
import csv
import json
import os
import sys
from pathlib import Path

import transformers
from huggingface_hub.errors import StrictDataclassClassValidationError
from measure import build, count_cache_bytes, count_parameters, in_decoder
from variation_rules import DROP, RULES, Draw

DROP_RATE = 0.15
ATTEMPTS = 1000

# Never dropped.
CORE = {
    *("num_hidden_layers", "hidden_size", "num_attention_heads", "vocab_size"),
    *("intermediate_size", "intermediate_size_mlp", "moe_intermediate_size"),
    *("n_layer", "n_embd", "n_head", "d_model", "ssm_cfg", "hybrid_override_pattern"),
}
QUANTIZATION = ("quantization", "quantization_config", "compression_config")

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


def measure(config):
    model = build(resolve(config))
    return {
        "parameters": count_parameters(model),
        "kv_bytes_per_token_16bit": count_cache_bytes(model),
        "shapes": {name: list(parameter.shape) for name, parameter in in_decoder(model.named_parameters()).items()},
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

    if args.verify:
        sys.exit(not verify(corpus, configs))
    generate(configs, args.out, args.seed, args.variations)


if __name__ == "__main__":
    main()
