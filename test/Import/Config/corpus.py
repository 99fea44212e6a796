# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""Real configs give the parameter counts and cache sizes that transformers gives, and each has a Venn."""

import csv
import json

import pytest
from harness import SHARED, checkpoint, run, sizes, validate, venn

CONFIGS = SHARED / "configs"
with (CONFIGS / "expected.tsv").open() as table:
    EXPECTED = {row["folder"]: row for row in csv.DictReader(table, delimiter="\t")}


@pytest.fixture(params=EXPECTED)
def folder(request):
    return CONFIGS / request.param


def test_the_corpus_is_whole():
    assert len(EXPECTED) >= 69


def test_sizes_are_exact(folder):
    row = EXPECTED[folder.name]
    report = validate(sizes(folder, "kv-dtype=bf16"))
    assert report["parameters"] == int(row["parameters"])
    assert report["kv_bytes_per_token"] == int(row["kv_bytes_per_token_16bit"])
    assert not report["provisional"], report["open_questions"]
    # One checkpoint of MiniMax calls itself a Mixtral.
    assert not report["model"]["warnings"] or folder.name == "QuantTrio--MiniMax-M2-AWQ", report["model"]


def test_every_step_has_a_time(folder):
    assert all(step["total_us"] > 0 for step in venn(folder)["runs"])


def test_the_ir_survives_a_round_trip(folder):
    done = run(folder, "--verify-roundtrip", "-o", "/dev/null")
    assert done.returncode == 0, done.stderr


def test_the_sharded_ir_reduces_and_survives_a_round_trip(folder):
    text = run(folder, "--rlx-shard=tp=2").stdout
    assert run("--verify-roundtrip", "-o", "/dev/null", input=text).returncode == 0
    assert "rlx.all_reduce" in text


def load(name):
    """The config, and the part of it that describes the decoder."""
    config = json.loads((CONFIGS / name / "config.json").read_text())
    return config, config.get("text_config", config)


def can_be_cut(name):
    config, text = load(name)
    return "num_hidden_layers" in text and not {"quantization_config", "quantization"} & {*config, *text}


@pytest.mark.parametrize("name", [name for name in EXPECTED if can_be_cut(name)])
def test_a_model_cut_to_one_layer_is_not_provisional(name):
    # People cut a model down to try it. Keys of the blocks that it then lacks are no open questions.
    config, text = load(name)
    layers = text["num_hidden_layers"]
    text |= {key: it[:1] for key, it in text.items() if isinstance(it, list | str) and len(it) == layers > 12}
    text |= {key: 1 for key in ("num_hidden_layers", "n_layer") if key in text} | {"num_kv_shared_layers": 0}
    assert not sizes(checkpoint(config))["provisional"]
