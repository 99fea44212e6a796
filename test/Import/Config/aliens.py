# REQUIRES: slow
# RUN: %pytest %s
"""A known model with one alien key or value is provisional, and names it.

RLX_SEED picks other aliens.
"""

import copy
import json
import os
import random
import string

import pytest
from harness import EXAMPLES, SHARED, checkpoint, refusal, run, sizes, validate, venn
from tiny_models import BITING

SEED = os.environ.get("RLX_SEED", "16")
# Keys whose values are names. Any other string is free text, such as a version.
NAMES = {"model_type", "architectures", "dtype", "torch_dtype", "hidden_act", "hidden_activation", "layer_types"}
NAMES |= {"mlp_hidden_act", "activation_function", "rope_type", "scoring_func", "topk_method", "quant_method"}
NAMES |= {"position_embedding_type", "quant_algo", "activation_scheme", "strategy", "fmt", "format", "qk_norm_type"}
NAMES |= {"output_gate_type", "normalization_function", "norm_type"}
TABLES = ("text_config", "rope_scaling", "rope_parameters", "quantization_config", "ssm_cfg")


def tables(config):
    yield config
    for key in TABLES:
        if isinstance(config.get(key), dict) and config[key]:
            yield from tables(config[key])


def add_key(config, alien, rng):
    rng.choice(list(tables(config)))[alien] = rng.choice([True, 3, 0.5, "on", [1, 2], {"rank": 8}])


def change_value(config, alien, rng):
    table, key = rng.choice([(it, key) for it in tables(config) for key in it if key in NAMES and it[key]])
    if isinstance(table[key], list):
        table[key][rng.randrange(len(table[key]))] = alien
    else:
        table[key] = alien


def add_entry(config, alien, rng):
    own = config.get("text_config", {}).get("quantization_config")
    table = own or config.setdefault("quantization_config", {"quant_method": "fp8"})
    table["ignore"] = [*table.get("ignore", []), f"model.layers.0.{alien}"]


def known_configs():
    paths = [*sorted(EXAMPLES.glob("*/config.json")), *sorted(SHARED.glob("configs/*/config.json"))]
    paths.remove(EXAMPLES / "release-day/config.json")
    real = {f"{path.parent.parent.name}/{path.parent.name}": json.loads(path.read_text()) for path in paths}
    return BITING | real


def changes(config):
    yield add_key
    if "model_type" in config:
        yield change_value
    if "quantization" not in config:
        yield add_entry


KNOWN = known_configs()


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_model_is_not_provisional(name):
    assert not sizes(checkpoint(KNOWN[name]))["provisional"]


@pytest.mark.parametrize("name, change", [(name, change) for name in KNOWN for change in changes(KNOWN[name])])
def test_an_alien_is_an_open_question(name, change):
    rng = random.Random(f"{SEED}/{name}/{change.__name__}")
    config, alien = copy.deepcopy(KNOWN[name]), "zq" + "".join(rng.choices(string.ascii_lowercase, k=6))
    change(config, alien, rng)
    model = checkpoint(config)
    # Without its type, a config that leaves a size to the type's defaults has none.
    is_untyped = any(table.get("model_type") == alien for table in tables(config))
    if is_untyped and run(model, "-o", os.devnull).returncode != 0:
        assert "missing; " in refusal(model)
        return
    report = validate(venn(model, "modes=decode"))
    assert report["provisional"] and report["verdict"] != "runs", (alien, config)
    assert any(alien in question["name"] for question in report["open_questions"]), (alien, config)
