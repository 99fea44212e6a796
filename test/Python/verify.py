# REQUIRES: oracle
# RUN: %pytest %s -o pythonpath=%S/Inputs/verify -p client
"""`verify` proves a known type against its code, and names the module in which changed code differs."""

import json
from html import escape

import pytest
from client import SMALL
from harness import ROOT, checkpoint, validate

QWEN = SMALL | {"model_type": "qwen3"}
MOE = QWEN | {"model_type": "qwen3_moe", "num_experts": 16, "num_experts_per_tok": 4, "moe_intermediate_size": 512}
HEADER = "import torch\n\ndef plant(model):\n    layer = model.model.layers[1]\n"
GATE = """
class Gate(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width, width))

    def forward(self, x):
        return x * torch.sigmoid(x @ self.weight)
"""
# A change to the second layer, and the module that must be named.
PLANTS = {
    "activation": (QWEN, "layer.mlp.act_fn = torch.nn.GELU()", "mlp.act_fn"),
    "close activation": (
        QWEN | {"hidden_act": "gelu"},
        "layer.mlp.act_fn = torch.nn.GELU(approximate='tanh')",
        "mlp.act_fn",
    ),
    "removed norm": (QWEN, "layer.self_attn.k_norm = torch.nn.Identity()", "self_attn.k_norm"),
    "skipped norm": (QWEN, "layer.post_attention_layernorm.forward = lambda x: x", "post_attention_layernorm"),
    "epsilon": (QWEN, "layer.self_attn.q_norm.variance_epsilon = 1e-5", "self_attn.q_norm"),
    "gate without weights": (
        QWEN,
        "layer.mlp.forward = lambda x, it=layer.mlp: it.down_proj(it.act_fn(it.gate_proj(x)) * it.up_proj(x).tanh())",
        "mlp",
    ),
    "score scale": (QWEN, "layer.self_attn.scaling *= 1.01", "self_attn"),
    "routing": (MOE, "layer.mlp.gate.norm_topk_prob = True", "mlp"),
    "far clamp": (QWEN, "layer.mlp.up_proj.register_forward_hook(lambda _, __, y: y.clamp(max=100))", "mlp.up_proj"),
}


def planted(oracle, folder, config, change, more=""):
    oracle.call("make_remote", config, folder / "model", name=None, plant=f"{HEADER}    {change}\n{more}")
    return folder / "model"


def list_keys(value, path=""):
    if isinstance(value, dict):
        return {key for name, it in value.items() for key in list_keys(it, f"{path}.{name}")}
    return (
        {key for it in value for key in list_keys(it, f"{path}[]")}
        if isinstance(value, list)
        else {(path, type(value))}
    )


def test_a_known_type_is_proven_with_the_same_bytes_each_time(oracle):
    folder = checkpoint(QWEN)
    pages = oracle.pages(folder)
    result = validate(json.loads(pages["json"]))
    assert result["proven"] and not result["provisional"] and not result["reasons"]
    assert result["first_difference"] is None and result["architecture"] is None
    # Each layer has seven matrices and four norms, and the two ends have three tensors.
    assert result["tensors"] == {"count": 3 * 11 + 3, "faults": []}
    assert [it["layers"] for it in result["samples"] if it["name"] == "deep"] == [3]
    assert [it.name for it in folder.iterdir()] == ["config.json"]
    assert oracle.pages(folder / "config.json") == pages


@pytest.mark.parametrize("case", PLANTS)
def test_a_planted_change_is_named(oracle, tmp_path, case):
    config, change, module = PLANTS[case]
    result = oracle.verify(planted(oracle, tmp_path, config, change), trust_remote_code=True)
    assert not result["proven"] and result["first_difference"] == f"model.layers.1.{module}", result["reasons"]
    assert result["architecture"] is None


def test_an_extra_gate_is_a_site_with_its_class_file_and_line(oracle, tmp_path):
    change = """layer.self_attn.valve = Gate(layer.self_attn.o_proj.in_features)
    layer.self_attn.o_proj.register_forward_pre_hook(lambda _, x: layer.self_attn.valve(x[0]))"""
    folder = planted(oracle, tmp_path, QWEN, change, GATE)
    result = oracle.verify(folder, trust_remote_code=True)
    assert not result["proven"] and result["first_difference"] == "model.layers.1.self_attn.valve"
    (fault,) = result["tensors"]["faults"]
    assert (fault["kind"], fault["site"], fault["class"]) == ("unexplained", "self_attn.valve", "Gate")
    assert (folder / fault["file"]).read_text().splitlines()[fault["line"] - 1].startswith("class Gate")
    frozen = validate(json.loads((ROOT / "test/Compatibility/Inputs/verify.json").read_text()))
    assert list_keys(frozen) <= list_keys(result)


def test_a_window_that_no_prompt_reaches_is_not_proven(oracle, tmp_path):
    result = oracle.verify(planted(oracle, tmp_path, QWEN, "layer.self_attn.window = 4096"), trust_remote_code=True)
    assert not result["proven"] and "window of 4096" in result["reasons"][0]


def test_a_wrong_default_in_the_users_file_is_found(oracle):
    # The samples state a short window, so only the real config shows this.
    folder = checkpoint(SMALL | {"model_type": "mistral"})
    text = 'schema = "rlx.architecture/1"\nextends = "mistral"\ndefaults.sliding_window = 2048\n'
    (folder / "mistral.toml").write_text(text)
    result = oracle.verify(folder)
    assert not result["proven"] and "another default" in result["reasons"][0]
    assert (folder / "mistral.toml").read_text() == text


def test_what_was_left_out_is_said(oracle):
    tower = {"depth": 1, "hidden_size": 32, "num_heads": 2, "intermediate_size": 32, "deepstack_visual_indexes": []}
    text = SMALL | {
        "model_type": "qwen3_vl_text",
        "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20]},
    }
    config = {"model_type": "qwen3_vl", "text_config": text, "vision_config": tower}
    config |= {"quantization_config": {"quant_method": "novel"}, "auto_map": {"AutoModel": "absent.Model"}}
    result = oracle.verify(config)
    assert result["proven"] and result["provisional"]
    assert [it["kind"] for it in result["open_questions"]] == ["quantization"]
    for words in ("quantization", "encoders", "--trust-remote-code"):
        assert any(words in it for it in result["not_checked"])


def test_an_open_question_is_not_proven_and_stays_text(oracle):
    key = "<img src=x>|*new*"
    pages = oracle.pages(QWEN | {key: 3}, as_object=True)
    result = json.loads(pages["json"])
    assert not result["proven"] and all(it["agrees"] for it in result["samples"]) and key in result["reasons"][0]
    assert escape(key) in pages["html"] and "<img" not in pages["html"]


def test_remote_code_does_not_run_unless_trusted(oracle, tmp_path):
    mark = tmp_path / "ran"
    folder = oracle.call("make_remote", QWEN, tmp_path / "model", plant=f"open({str(mark)!r}, 'w').close()")
    assert "--trust-remote-code" in oracle.refusal(folder) and not mark.exists()


def test_a_fault_in_remote_code_is_placed(oracle, tmp_path):
    folder = planted(oracle, tmp_path, QWEN, "raise ValueError('no such layer')")
    line = len((folder / "modeling_qwen3.py").read_text().splitlines())
    assert f"modeling_qwen3.py:{line}: ValueError: no such layer" in oracle.refusal(folder, trust_remote_code=True)


def test_code_that_cannot_run_is_not_proven(oracle, tmp_path):
    folder = planted(oracle, tmp_path, QWEN, "layer.forward = lambda *_, **__: 1 / 0")
    result = oracle.verify(folder, trust_remote_code=True)
    assert not result["proven"] and "ZeroDivisionError" in result["reasons"][0] and not result["samples"]


@pytest.mark.parametrize(
    "config, message",
    [
        ('{"model_type": "qwen3",\n oops}', "config.json:2:2: expected the config.json"),
        ("[]", "config.json: expected the config.json"),
        (QWEN | {"hidden_size": "wide"}, "hidden_size"),
        (QWEN | {"model_type": "finch"}, "there is no code to verify against"),
        (QWEN | {"auto_map": {"AutoModel": "absent.Model"}}, "cannot load the model's own code, absent.Model"),
        ({"model_type": "bert"}, "encoder-only"),
    ],
)
def test_bad_input_is_refused(oracle, config, message):
    folder = checkpoint(config)
    error = oracle.refusal(folder, trust_remote_code=True)
    assert message in error and error.startswith(str(folder / "config.json"))
