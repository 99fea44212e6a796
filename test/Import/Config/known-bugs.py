# RUN: %pytest %s
"""What other tools were reported to get wrong. Each value is worked out from the fields given."""

import json

import pytest
from harness import TINY, assert_near, checkpoint, sites, sizes, venn


def model(kind, layers, hidden, heads, **more):
    core = {"num_hidden_layers": layers, "hidden_size": hidden, "num_attention_heads": heads}
    return (
        {key: value for key, value in TINY.items() if key != "num_key_value_heads"} | core | {"model_type": kind} | more
    )


def kv(config, options=""):
    return sizes(checkpoint(config), options)["kv_bytes_per_token"]


def rows(config, options="modes=decode"):
    return venn(checkpoint(config), options)["runs"][0]["sites"]


def site(config, name, options="modes=decode"):
    return next(row for row in rows(config, options) if row["site"] == name)


QWEN = model("qwen3", 36, 2560, 32, num_key_value_heads=8, head_dim=128, intermediate_size=9728, vocab_size=151936)


def test_head_dim_is_read_and_not_derived():
    """LMCache/LMCache#688"""
    assert kv(QWEN) == 147456
    params = site(QWEN, "attn.q")["params"]
    assert (params["k"], params["n"]) == (2560, 4096)


def test_grouped_queries_share_a_cache_and_a_rank_holds_at_least_one_kv_head():
    """vllm-project/vllm#29736"""
    llama = model("llama", 32, 4096, 32, num_key_value_heads=8)
    assert kv(llama) == 131072
    assert kv(llama | {"num_key_value_heads": None}) == 4 * 131072
    assert kv(llama, "tp=8") == kv(llama, "tp=32") == 131072 / 8


@pytest.mark.parametrize("tied", [pytest.param(True, id="tied"), pytest.param(False, id="untied")])
def test_tying_changes_the_parameters_and_not_the_flops(tied):
    """huggingface/trl#6731"""
    config = QWEN | {"tie_word_embeddings": tied}
    assert (site(config, "embed.lookup")["flops"], site(config, "head.lm_head")["flops"]) == (0, 777912320)
    assert sizes(checkpoint(config))["parameters"] == 4022468096 + (0 if tied else 151936 * 2560)


def test_a_window_that_is_switched_off_is_no_window():
    """huggingface/transformers#38002"""
    off = model("qwen2", 2, 256, 32, sliding_window=4096, use_sliding_window=False)
    assert site(off, "attn.attend")["params"]["window"] == 0


def test_a_window_limits_flops_and_cache():
    """vllm-project/vllm#55624"""
    windowed = model(
        "mistral", 4, 1024, 8, sliding_window=4096, layer_types=["sliding_attention", "full_attention"] * 2
    )
    full = windowed | {"layer_types": ["full_attention"] * 4}
    flops = [
        sum(row["flops"] for row in rows(config, "modes=decode context=32768") if row["site"] == "attn.attend")
        for config in (windowed, full)
    ]
    cached = [sizes(checkpoint(config), "context=32768")["kv_bytes_per_sequence"] for config in (windowed, full)]
    assert flops[0] / flops[1] == cached[0] / cached[1] == 0.5625


def test_only_the_chosen_experts_are_active():
    """jranaraki/vllm-fit#27"""
    mixtral = model("mixtral", 32, 4096, 32, num_key_value_heads=8, intermediate_size=14336, vocab_size=32000)
    report = sizes(checkpoint(mixtral | {"num_local_experts": 8, "num_experts_per_tok": 2}))
    assert (report["parameters"], report["active_parameters"]) == (46702792704, 12879925248)


def test_a_batch_reads_each_chosen_expert_once():
    """vllm-project/vllm#54228: 16 tokens that each choose 8 of 128 experts read 82.4."""
    experts = model("qwen3_moe", 1, 4096, 4, num_experts=128, num_experts_per_tok=8, moe_intermediate_size=4096)
    assert_near(site(experts, "moe.experts_down", "rows=16")["bytes"] / (2 * 4096 * 4096), 82.4, 0.002)


def test_a_latent_cache_is_known_by_its_fields_and_not_divided():
    """ai-dynamo/aiconfigurator#912"""
    latent = model("brand_new", 61, 256, 64, num_key_value_heads=64, kv_lora_rank=512, qk_rope_head_dim=64)
    latent |= {"qk_nope_head_dim": 128, "v_head_dim": 128}
    assert kv(latent) == kv(latent, "tp=8") == 70272


def test_linear_layers_have_a_state_and_no_cache():
    """lmstudio-ai/lmstudio-bug-tracker#1862"""
    hybrid = model("qwen3_5_text", 64, 256, 24, num_key_value_heads=4, head_dim=256, full_attention_interval=4)
    report = sizes(checkpoint(hybrid | {"linear_num_value_heads": 48}), "context=262144")
    assert report["kv_bytes_per_sequence"] == 16384 * 2**20
    assert report["state_bytes_per_sequence"] == 48 * (48 * 128 * 128 * 4 + (16 + 16 + 48) * 128 * 3 * 2)


@pytest.mark.parametrize("path", ["text_config", "llm_config", "language_config", "thinker_config.text_config"])
def test_a_nested_config_overrides_its_wrapper(path):
    """jranaraki/vllm-fit#31"""
    wrapper = TINY | {"num_hidden_layers": 40}
    for key in reversed(path.split(".")):
        wrapper = {key: wrapper}
    assert sizes(checkpoint({"num_hidden_layers": 33} | wrapper))["model"]["blocks"]["attn"] == 40


@pytest.mark.parametrize(
    "infinity", [pytest.param(float("inf"), id="bare"), pytest.param({"__float__": "Infinity"}, id="tagged")]
)
@pytest.mark.parametrize("changes", [{}, {"model_type": "mamba2", "num_heads": 8}], ids=["nemotron_h", "mamba2"])
def test_infinity_is_read_in_both_of_its_spellings(changes, infinity):
    """ai-dynamo/dynamo#2882"""
    config = model("nemotron_h", 1, 256, 4, hybrid_override_pattern="M") | changes
    assert site(config | {"time_step_limit": [0.0, infinity]}, "mamba.ssm")["count"] == 1


@pytest.mark.parametrize("file", ["hf_quant_config.json", "config.json"])
@pytest.mark.parametrize(
    "entry, plain",
    [pytest.param("model.layers.1.self_attn*", [1], id="glob"), pytest.param("re:.*self_attn.*", [0, 1], id="regex")],
)
@pytest.mark.parametrize("key", ["ignore", "exclude_modules", "modules_to_not_convert", "ignored_layers"])
def test_an_ignore_list_is_read_under_any_key_and_in_either_file(key, entry, plain, file):
    """ai-dynamo/aiconfigurator#1248"""
    table = {"quant_algo": "NVFP4", key: [entry, "lm_head"]}
    if file == "config.json":
        folder = checkpoint(TINY | {"quantization_config": table | {"quant_method": "modelopt"}})
    else:
        folder = checkpoint(TINY, hf_quant_config={"quantization": table})
    found = venn(folder, "modes=decode")["runs"][0]["sites"]
    assert [row["layers"] for row in found if (row["site"], row["weight"]) == ("attn.q", "bf16")] == [plain]
    assert sites({"sites": found})["ffn.up"]["weight"] == "nvfp4/g16"


def test_keys_that_transformers_5_renamed_are_read():
    """Open-Athena/MarinFold#184"""
    renamed = TINY | {
        "dtype": "float16",
        "rope_parameters": {"rope_type": "llama3", "rope_theta": 500000, "factor": 8.0},
    }
    assert site(renamed, "attn.rope")["params"]["scaling"] == "llama3"
    assert site(renamed, "attn.q")["weight"] == "f16"
    assert "rope_theta" not in json.dumps(sizes(checkpoint(renamed))["assumptions"])
