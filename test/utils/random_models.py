"""Draws models and workloads for the tests of properties. RLX_SEED picks other draws than the usual ones."""

import os
import random

from harness import ROOT, checkpoint
from tiny_models import BITING

SEED = int(os.environ.get("RLX_SEED", 0))
DEVICES = sorted(path.stem for path in (ROOT / "data/devices").iterdir())
QUANTIZERS = [
    {"quant_method": "awq", "bits": 4, "group_size": 32},
    {"quant_method": "gptq", "bits": 8, "group_size": -1},
    {"quant_method": "modelopt", "quant_algo": "FP8", "kv_cache_quant_algo": "FP8"},
    {"quant_method": "bitsandbytes", "load_in_8bit": True},
]


def draw_config(rng, kind):
    config = BITING[kind] | {"dtype": rng.choice(["bfloat16", "float16", "float32"])}
    config["vocab_size"] = rng.randint(2, 50000)
    config["tie_word_embeddings"] = rng.random() < 0.5
    config["rms_norm_eps"] = 10 ** -rng.uniform(3, 12)
    for key in ["intermediate_size", "moe_intermediate_size", "head_dim", "sliding_window"]:
        if key in config:
            config[key] = 32 * rng.randint(1, 8)
    # These widths suit groups of 32.
    if config.keys().isdisjoint(["kv_lora_rank", "linear_key_head_dim", "moe_latent_size", "global_head_dim"]):
        for key in config.keys() & {"shared_expert_intermediate_size", "intermediate_size_mlp"}:
            config[key] = 64
        if "mamba" not in kind and kind != "jamba" and rng.random() < 0.5:
            config["quantization_config"] = rng.choice(QUANTIZERS)
    return config


def draw_kinds(count=None):
    """Different model types."""
    return random.Random(SEED).sample(sorted(BITING), count or len(BITING))


def draw_model(kind):
    """A checkpoint of this type, and the random source for all else about it."""
    rng = random.Random(f"{SEED} {kind}")
    config = draw_config(rng, kind)
    print(f"RLX_SEED={SEED}: {config}")
    return checkpoint(config), rng


def draw_sizes(rng, count, largest):
    """Ascending and above 1, as likely to be small as large, and with two that are adjacent."""
    sizes = {round(2 * (largest / 2) ** rng.random()) for _ in range(count)}
    return sorted(sizes | {min(sizes) + 1})


def spell(sizes):
    return ",".join(map(str, sizes))
