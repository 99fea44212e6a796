# REQUIRES: oracle
# RUN: %pytest %s -o pythonpath=%S/Inputs/verify -p client
"""For an unknown type, `verify` writes a file that suits other configs too, or else one that stays provisional."""

import json
import shutil
import tomllib
from pathlib import Path

import jsonschema
import pytest
from client import HERE, SMALL
from harness import ROOT, checkpoint, questions, sizes
from running import distance, logits

WREN = {
    "model_type": "wren",
    "auto_map": {"AutoConfig": "modeling_wren.WrenConfig", "AutoModelForCausalLM": "modeling_wren.WrenForCausalLM"},
    "dtype": "float32",
    "dim": 2048,
    "depth": 12,
    "n_heads": 16,
    "n_kv_heads": 4,
    "ff_width": 5632,
    "vocab_size": 32000,
    "lookback": 1024,
    "global_every": 3,
    "branch_gain": 1.4,
    "normalize_qk": True,
    "balance_weight": 0.01,
    "squash_values": False,
}
TINY_WREN = WREN | {
    "dim": 72,
    "depth": 5,
    "n_heads": 6,
    "n_kv_heads": 3,
    "ff_width": 40,
    "vocab_size": 50,
    "lookback": 4,
}
MOE = SMALL | {"model_type": "qwen3_moe", "num_experts": 32, "num_experts_per_tok": 4, "moe_intermediate_size": 384}


def wren(config, file=None):
    folder = checkpoint(config)
    for source in filter(None, (HERE / "modeling_wren.py", file)):
        shutil.copy(source, folder)
    return folder


def read(path):
    file = tomllib.loads(Path(path).read_text())
    jsonschema.validate(file, json.loads((ROOT / "schemas/architecture.schema.json").read_text()))
    return file


@pytest.fixture(scope="module")
def written(oracle):
    folder = wren(WREN)
    result = oracle.verify(folder, trust_remote_code=True)
    assert result["proven"] and not result["provisional"], result["reasons"]
    assert result["architecture"] == str(folder / "wren.toml")
    return folder / "wren.toml"


def test_the_file_ends_provisional_reports_and_is_all_that_is_left(written):
    report = sizes(written.parent)
    assert not report["provisional"]
    attention, mlp, norms = 2 * 2048 * (2048 + 512), 3 * 2048 * 5632, 2 * 2048 + 2 * 128
    assert report["parameters"] == 12 * (attention + mlp + norms) + 2 * 32000 * 2048 + 2048
    assert {it.name for it in written.parent.iterdir()} == {"config.json", "modeling_wren.py", "wren.toml"}
    assert read(written)["inert_keys"] == ["balance_weight"]


@pytest.mark.parametrize(
    "config",
    [
        TINY_WREN | {"global_every": 2, "branch_gain": 0.6, "normalize_qk": False, "eps": 0.01, "rotary_base": 30.0},
        {key: it for key, it in TINY_WREN.items() if key not in ("global_every", "branch_gain", "normalize_qk")},
    ],
    ids=["other values", "defaults"],
)
def test_the_file_is_right_for_another_config(oracle, written, config):
    folder, tokens = wren(config, written), list(range(3, 17))
    expected = oracle.call("save_checkpoint", folder, tokens)
    shutil.copy(folder / "saved/model.safetensors", folder)
    assert not sizes(folder)["provisional"]
    assert distance(logits(folder, [tokens]), expected) < 1e-4


def test_a_switch_that_rlx_cannot_follow_raises_a_question(written):
    assert {name for _, name in questions(sizes(wren(WREN | {"squash_values": True}, written)))} == {"squash_values"}


def test_a_hidden_type_is_found_again(oracle, tmp_path):
    folder = oracle.call("make_remote", MOE | {"num_nextn_predict_layers": 1}, tmp_path / "model")
    target = tmp_path / "elsewhere.toml"
    result = oracle.verify(folder, trust_remote_code=True, hidden=["qwen3_moe"], architecture=target)
    assert result["proven"] and result["architecture"] == str(target), result["reasons"]
    assert read(target).get("extends") != "qwen3_moe" and sizes(folder)["provisional"]
    assert any("draft head" in it for it in result["not_checked"])

    other = {
        "num_experts": 8,
        "hidden_size": 512,
        "norm_topk_prob": True,
        "attention_bias": True,
        "decoder_sparse_step": 2,
    }
    copy = checkpoint(MOE | other | {"model_type": "finch"})
    shutil.copy(target, copy / "finch.toml")
    found, known = sizes(copy), sizes(checkpoint(MOE | other))
    assert not found["provisional"]
    assert all(found[key] == known[key] for key in ("parameters", "active_parameters", "kv_bytes_per_token"))


def test_a_constant_that_fits_only_the_shrunk_model_is_not_proven(oracle, tmp_path):
    plant = "def plant(model):\n    for it in model.model.layers: it.self_attn.scaling = it.self_attn.head_dim ** -0.4"
    folder = Path(oracle.call("make_remote", SMALL | {"model_type": "llama"}, tmp_path / "model", plant=plant))
    result = oracle.verify(folder, trust_remote_code=True)
    assert not result["proven"] and any("head_dim" in it for it in result["reasons"])
    assert sizes(folder)["provisional"]


def test_the_nearest_file_declares_a_block_and_stays_provisional(oracle, tmp_path):
    config = SMALL | {"model_type": "llama"}
    plant = "import torch\ndef plant(model):\n    for it in model.model.layers: it.mlp.act_fn = torch.nn.Softsign()"
    folder = oracle.call("make_remote", config, tmp_path / "model", plant=plant)
    result = oracle.verify(folder, trust_remote_code=True)
    assert not result["proven"] and result["first_difference"] == "model.layers.0.mlp.act_fn"
    (block,) = read(result["architecture"])["blocks"].values()
    assert block["module"] == "{layer}.mlp" and block["output"] == {"down_proj": "intermediate_size"}
    report = sizes(folder)
    assert questions(report) == {("value", "unfinished")}
    assert report["parameters"] == sizes(checkpoint(config))["parameters"]

    # Once a person has finished the file, reports take its word, but verify cannot.
    file = Path(result["architecture"])
    file.write_text("".join(it for it in file.read_text().splitlines(True) if not it.startswith("unfinished")))
    assert not sizes(folder)["provisional"]
    again = oracle.verify(folder, trust_remote_code=True)
    assert not again["proven"] and "declared" in again["reasons"][0] and again["architecture"] is None


@pytest.mark.parametrize("name, message", [("mine.toml", "does not overwrite"), ("absent/wren.toml", "no such folder")])
def test_a_place_that_will_not_do_is_refused_before_the_search(oracle, tmp_path, name, message):
    (tmp_path / "mine.toml").write_text("mine")
    error = oracle.refusal(wren(WREN), trust_remote_code=True, architecture=tmp_path / name)
    assert error.startswith(str(tmp_path / name)) and message in error
    assert [it.read_text() for it in tmp_path.iterdir()] == ["mine"]


def test_a_model_type_cannot_name_another_folder(oracle):
    assert "no architecture file can be named" in oracle.refusal(
        wren(WREN | {"model_type": "../wren"}), trust_remote_code=True
    )
