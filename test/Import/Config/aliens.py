# REQUIRES: slow
# RUN: %python %s
"""A known model with one alien key or value is provisional, and names it. Takes a seed as its argument."""

import copy
import json
import os
import random
import string
import sys

from harness import EXAMPLES, SHARED, checkpoint, run, sizes, validate, venn
from tiny_models import BITING

random.seed(int(sys.argv[1]) if sys.argv[1:] else 16)
# Keys whose values are names. Any other string is free text, such as a version.
NAMES = {"model_type", "architectures", "dtype", "torch_dtype", "hidden_act", "hidden_activation", "layer_types"}
NAMES |= {"mlp_hidden_act", "activation_function", "rope_type", "scoring_func", "topk_method", "quant_method"}
NAMES |= {"position_embedding_type", "quant_algo", "activation_scheme", "strategy", "fmt", "format", "qk_norm_type"}
NAMES |= {"output_gate_type", "normalization_function", "norm_type"}
TABLES = ("text_config", "rope_scaling", "rope_parameters", "quantization_config", "ssm_cfg")


def word():
    return "zq" + "".join(random.choices(string.ascii_lowercase, k=6))


def tables(config):
    yield config
    for key in TABLES:
        if isinstance(config.get(key), dict) and config[key]:
            yield from tables(config[key])


def add_key(config, alien):
    random.choice(list(tables(config)))[alien] = random.choice([True, 3, 0.5, "on", [1, 2], {"rank": 8}])


def change_value(config, alien):
    table, key = random.choice([(it, key) for it in tables(config) for key in it if key in NAMES and it[key]])
    if isinstance(table[key], list):
        table[key][random.randrange(len(table[key]))] = alien
    else:
        table[key] = alien


def add_entry(config, alien):
    own = config.get("text_config", {}).get("quantization_config")
    table = own or config.setdefault("quantization_config", {"quant_method": "fp8"})
    table["ignore"] = [*table.get("ignore", []), f"model.layers.0.{alien}"]


paths = [*sorted(EXAMPLES.glob("*/config.json")), *sorted(SHARED.glob("configs/*/config.json"))]
paths.remove(EXAMPLES / "release-day/config.json")
known = [*BITING.values(), *(json.loads(path.read_text()) for path in paths)]
for original in known:
    assert not sizes(checkpoint(original))["provisional"], original
    changes = [add_key, *([change_value] if "model_type" in original else [])]
    for change in [*changes, *([] if "quantization" in original else [add_entry])]:
        config, alien = copy.deepcopy(original), word()
        change(config, alien)
        # Without its type, a config that leaves a size to the type's defaults has none.
        is_untyped = any(table.get("model_type") == alien for table in tables(config))
        if is_untyped and "missing; " in run(checkpoint(config), "-o", os.devnull).stderr:
            continue
        report = validate(venn(checkpoint(config), "modes=decode"))
        assert report["provisional"] and report["verdict"] != "runs", (alien, config)
        assert any(alien in question["name"] for question in report["open_questions"]), (alien, config)
