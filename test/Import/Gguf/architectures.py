# RUN: %pytest %s
"""What llama.cpp's converter wrote for each architecture has the graph of the config that it came from."""

import json
import re
import tomllib

import pytest
from gguf_files import count_bytes, header, read_converted
from harness import ROOT, checkpoint, questions, refusal, run, sizes

MODELS = read_converted()
KNOWN = set(tomllib.loads((ROOT / "data/gguf/architectures.toml").read_text())["architecture"])
# Their configs have no architecture file.
NO_CONFIG = {"granitemoe", "mistral4", "olmo3", "qwen3_vl_moe"}


def write(name, keys=None, tensors=None):
    model = MODELS[name]
    keys = {key: value for key, value in (model["keys"] | (keys or {})).items() if value is not None}
    tensors = {name: value for name, value in (model["tensors"] | (tensors or {})).items() if value}
    return header(keys, tensors, model["architecture"])


def list_ops(model, *passes):
    """Each op with its attributes and the shapes of its operands."""
    done = run(model, *passes)
    assert done.returncode == 0, done.stderr
    ops = [line.split(" = ", 1)[1] for line in done.stdout.splitlines() if re.search(r" = rlx\.(?!param)", line)]
    # These two kinds of RoPE have their factors in tensors, and any other number is stored as an f32.
    ops = [re.sub(r"scaling_params = {.*?}", "", op) if re.search("llama3|longrope", op) else op for op in ops]
    ops = [re.sub(r"[\d.e+-]+(?= : f64)", lambda number: f"{float(number[0]):.6g}", op) for op in ops]
    return [re.sub(r"%[\w#]+|(?<=\d), (bf16|f32)>", "", op) for op in ops]


def test_every_architecture_has_a_header_and_is_in_the_manual():
    assert {model["architecture"] for model in MODELS.values()} == KNOWN
    table = (ROOT / "docs/reference/gguf.md").read_text().split("| `general.architecture` |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(.*?)`", table)) == KNOWN


@pytest.mark.parametrize("name", MODELS)
def test_sizes_and_graph(name, tmp_path):
    ops = list_ops(write(name), f"--rlx-model-report=format=json output={tmp_path}/report.json")
    report, tensors = json.loads((tmp_path / "report.json").read_text()), MODELS[name]["tensors"]
    assert not questions(report)
    if report.get("draft"):
        tensors = {name: value for name, value in tensors.items() if not name.startswith("blk.2.")}
    assert (report["parameters"], report["weight_bytes"]) == (MODELS[name]["parameters"], count_bytes(tensors))
    assert name in NO_CONFIG or ops == list_ops(checkpoint(MODELS[name]["config"]))


def without(name, *endings):
    return {tensor: None for tensor in MODELS[name]["tensors"] if tensor.endswith(endings)}


def test_an_older_deepseek_has_other_keys_and_one_tensor_for_keys_and_values():
    keys = {"attention.key_length": 40, "attention.value_length": 64, "attention.head_count_kv": 4}
    keys |= {"attention.key_length_mla": None, "attention.value_length_mla": None}
    tensors = {f"blk.{i}.attn_kv_b.weight": ("BF16", [4 * 96, 256]) for i in range(2)}
    older = write("deepseek_v3", keys, tensors | without("deepseek_v3", "_k_b.weight", "_v_b.weight"))
    assert list_ops(older) == list_ops(write("deepseek_v3")) and not questions(sizes(older))


def test_two_formats_in_one_weight_are_both_counted_and_named():
    tensors = {"blk.0.attn_k_b.weight": ("Q5_0", [4, 256, 32]), "blk.0.attn_v_b.weight": ("Q4_K", [4, 64, 256])}
    report = sizes(write("deepseek_v3", tensors=tensors))
    assert report["weight_bytes"] == count_bytes(MODELS["deepseek_v3"]["tensors"] | tensors) and not questions(report)
    assert "Where attn_k_b.weight is q5_0 and attn_v_b.weight is q4_k" in " ".join(report["model"]["assumptions"])


def test_a_draft_head_that_was_stripped_is_left_out():
    tensors = {name: None for name in MODELS["glm4_moe-mtp"]["tensors"] if name.startswith("blk.2.")}
    report = sizes(write("glm4_moe-mtp", tensors=tensors))
    assert report["parameters"] == MODELS["glm4_moe-mtp"]["parameters"]
    assert not questions(report) and not report.get("draft")


@pytest.mark.parametrize("pattern", [None, 4, [1, 1, 1, 0]])
def test_olmo3_slides_in_three_of_four_layers(pattern):
    ops = list_ops(write("olmo3", {"attention.sliding_window_pattern": pattern}))
    assert ["window = 4" in op for op in ops if op.startswith("rlx.attention")] == [True, True, True, False]


@pytest.mark.parametrize("name, function", [("deepseek_v3", 1), ("deepseek_v2", 2), ("deepseek_v2", 9)])
def test_another_routing_function_is_a_question(name, function):
    assert sizes(write(name, {"expert_gating_func": function}))["provisional"]


def test_rope_with_its_factors_in_a_tensor_is_not_lowered():
    assert "llama3 scaling needs" in refusal(write("llama"), "--convert-rlx-to-linalg")
