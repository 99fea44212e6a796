# RUN: %pytest %s
"""A params.json gives the graph of the config.json into which vLLM turns it."""

import csv
import json
import os
import re

import pytest
from harness import SHARED, TINY, checkpoint, questions, refusal, run, save_header, saved, sizes

PARAMS = {"dim": 256, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2, "hidden_dim": 512, "vocab_size": 1000}
PARAMS |= {"norm_eps": 1e-5, "rope_theta": 1e6}
CONFIG = TINY | {"model_type": "mistral", "rms_norm_eps": 1e-5, "rope_theta": 1e6, "sliding_window": None}
LENGTH = {"original_max_position_embeddings": 8}
YARN = LENGTH | {"factor": 4, "beta": 16, "alpha": 2}
ROPE = LENGTH | {"rope_type": "yarn", "rope_theta": 1e6, "factor": 4, "beta_fast": 16, "beta_slow": 2}
MLA = {"q_lora_rank": 64, "kv_lora_rank": 32, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8, "v_head_dim": 24}
MOE = {"num_experts": 4, "num_experts_per_tok": 2}
SHARED_MOE = MOE | {"expert_hidden_dim": 128, "num_shared_experts": 1, "first_k_dense_replace": 1, "routed_scale": 2.0}
SHARED_MOE |= {"route_every_n": 1, "num_expert_groups": 1, "num_expert_groups_per_tok": 1, "expert_parallel": 1}
FP8 = {"qformat_weight": "fp8_e4m3"}
BLOCKS = {"qscheme_act": "BLOCK", "qscheme_weight": "BLOCK", "block_size_out": 64, "block_size_in": 128}
INT8 = {"targets": ["Linear"], "weights": {"type": "int", "num_bits": 8, "strategy": "channel"}}
COMPRESSED = {"quant_method": "compressed-tensors", "config_groups": {"a": INT8}, "ignore": ["lm_head"]}


def fp8(**settings):
    return {"quantization_config": {"quant_method": "fp8"} | settings}


PAIRS = {
    "plain": ({}, {}),
    "tied": ({"tied_embeddings": True, "head_dim": 32}, {"tie_word_embeddings": True, "head_dim": 32}),
    "no-kv-heads": ({"n_kv_heads": None}, {"num_key_value_heads": 4}),
    "window": ({"sliding_window": 16}, {"sliding_window": 16}),
    "windows": (
        {"n_layers": 4, "sliding_window": [None, 16]},
        {"num_hidden_layers": 4, "sliding_window": 16, "layer_types": ["full_attention", "sliding_attention"] * 2},
    ),
    "moe": ({"moe": MOE}, {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}),
    "yarn": ({"yarn": YARN}, {"rope_parameters": ROPE}),
    "scaled-queries": (
        {"yarn": YARN | {"apply_scale": False}, "llama_4_scaling": LENGTH | {"beta": 0.1}},
        {"rope_parameters": ROPE | {"attention_factor": 1, "llama_4_scaling_beta": 0.1}},
    ),
    "fp8-static": ({"quantization": FP8 | {"qscheme_act": "TENSOR"}}, fp8(activation_scheme="static")),
    "fp8-dynamic": ({"quantization": FP8 | {"qscheme_act": "NO_SCALES"}}, fp8(activation_scheme="dynamic")),
    "fp8-blocks": ({"quantization": FP8 | BLOCKS}, fp8(weight_block_size=[64, 128])),
    "compressed": (
        {"quantization": COMPRESSED | {"quant_method": "compressed_tensors"}},
        {"quantization_config": COMPRESSED},
    ),
}


def params(**changes):
    return saved(json.dumps(PARAMS | changes, indent=1), "params.json")


def graph(model):
    """The ops, without the names of their weights."""
    done = run(model)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return [re.sub(r'"[\w.{}+]*layers[^"]*"', "", line) for line in done.stdout.splitlines() if " = rlx." in line]


@pytest.mark.parametrize("name", PAIRS)
def test_the_graph_is_that_of_the_config(name):
    own, config = PAIRS[name]
    assert graph(params(**own)) == graph(checkpoint(CONFIG | config))


@pytest.mark.parametrize("apply_scale", [False, True])
def test_mla_is_deepseek_with_normalized_softmax_routing(apply_scale):
    rope = ROPE | ({"mscale": 1, "mscale_all_dim": 1} if apply_scale else {"attention_factor": 1})
    config = CONFIG | MLA | {"model_type": "deepseek_v2", "rope_parameters": rope, "n_routed_experts": 4}
    config |= {"num_experts_per_tok": 2, "moe_intermediate_size": 128, "n_shared_experts": 1}
    folder = checkpoint(config | {"first_k_dense_replace": 1, "routed_scaling_factor": 2.0})
    (folder / "deepseek_v2.toml").write_text(
        'schema = "rlx.architecture/1"\nextends = "deepseek_v2"\nfixed.norm_topk_prob = true'
    )
    assert graph(params(**MLA, moe=SHARED_MOE, yarn=YARN | {"apply_scale": apply_scale})) == graph(folder)


def test_mla_without_experts_is_dense():
    report = sizes(params(**MLA))
    assert not report["provisional"] and not [row for row in report["sites"] if "moe" in row["site"]]


@pytest.mark.parametrize("changes", [{}, MLA | {"moe": SHARED_MOE, "yarn": YARN}], ids=["no-yarn", "mla"])
def test_queries_are_scaled_or_that_is_a_question(changes):
    model = params(**changes, llama_4_scaling=LENGTH | {"beta": 0.1})
    assert "rlx.position_scale" in run(model).stdout or ("key", "llama_4_scaling") in questions(sizes(model))


@pytest.mark.parametrize(
    "changes, name",
    [
        ({"ragged_attention": "4,None"}, "ragged_attention"),
        ({"moe": MOE | {"use_load_balancing_bias": True}}, "moe.use_load_balancing_bias"),
        ({"moe": MOE | {"num_shared_experts": 1}}, "moe.num_shared_experts"),
        ({"yarn": YARN | {"gamma": 2}}, "yarn.gamma"),
        ({"quantization": FP8 | {"quantize_kv_a": False}}, "quantization.quantize_kv_a"),
        ({"quantization": {"qformat_weight": "fp3"}}, "quant_method"),
        (MLA | {"dsa": {"index_topk": 4}}, "dsa"),
        (
            {"yarn": YARN, "llama_4_scaling": {"beta": 0.1, "original_max_position_embeddings": 9}},
            "llama_4_scaling.original_max_position_embeddings",
        ),
    ],
)
def test_what_is_not_understood_is_a_question(changes, name):
    assert name in {name for _, name in questions(sizes(params(**changes)))}


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"n_kv_heads": 3}, "params.json:5:2: error: n_kv_heads: 3 does not divide"),
        ({"hidden_dim": None}, "hidden_dim: missing"),
        ({"moe": MOE | {"num_experts_per_tok": 5}}, "moe.num_experts_per_tok: expected an integer from 1 to 4"),
        ({"yarn": YARN | {"beta": "x"}}, "yarn.beta: expected a finite number"),
        ({"yarn": 4}, "yarn: expected a table"),
        ({"sliding_window": [4, 8]}, "sliding_window[1]: expected null or 4"),
        ({"sliding_window": [4, None, 4]}, "divides the 2 layers"),
        ({"quantization": FP8 | {"qscheme_act": "BLOCK"}}, "BLOCK must be the scheme of both"),
    ],
)
def test_an_error_names_the_key_of_the_file(changes, words):
    assert words in refusal(params(**changes))


def mlp(prefix, width):
    return {f"{prefix}.w1": [width, 256], f"{prefix}.w2": [256, width], f"{prefix}.w3": [width, 256]}


def experts(prefix, width):
    shapes = {name: shape for e in range(4) for name, shape in mlp(f"{prefix}experts.{e}", width).items()}
    return shapes | {f"{prefix}gate": [4, 256]}


GQA = {"wq": [256, 256], "wk": [128, 256], "wv": [128, 256], "wo": [256, 256]}
LATENT = {"wq_a": [64, 256], "q_a_norm": [64], "wq_b": [96, 64], "wkv_a_with_mqa": [40, 256], "kv_a_norm": [32]}
LATENT |= {"wkv_b": [160, 32], "wo": [256, 96]}
STORED = {
    "dense": ({}, GQA, [mlp("feed_forward", 512)] * 2),
    "mixture": ({"moe": MOE}, GQA, [experts("feed_forward.", 512)] * 2),
    "latent": (
        MLA | {"moe": SHARED_MOE},
        LATENT,
        [mlp("feed_forward", 512), experts("", 128) | mlp("shared_experts", 128)],
    ),
}


@pytest.mark.parametrize("kind", STORED)
def test_consolidated_tensors_are_checked(kind):
    changes, attention, layers = STORED[kind]
    shapes = {"tok_embeddings": [1000, 256], "norm": [256], "output": [1000, 256]}
    for i, layer in enumerate(layers):
        layer = layer | {f"attention.{name}": shape for name, shape in attention.items()}
        shapes |= {
            f"layers.{i}.{name}": it for name, it in (layer | {"attention_norm": [256], "ffn_norm": [256]}).items()
        }
    total = sum(shape[0] * (shape + [1])[1] for shape in shapes.values())
    shapes |= {"vision_encoder.transformer.layers.0.attention.wq": [8, 8], "vision_language_adapter.w_in": [8, 8]}
    tensors = {f"{name}.weight": ("F32", shape) for name, shape in shapes.items()}
    folder = params(**changes, vision_encoder={"hidden_size": 8}).parent
    save_header(folder / "consolidated.safetensors", tensors)
    report = sizes(folder)
    assert (report["parameters"], report["weight_bytes"], report["provisional"]) == (total, 4 * total, False)

    save_header(folder / "consolidated.safetensors", tensors | {"layers.1.attention.wo.weight": ("F32", [8, 8])})
    assert questions(sizes(folder)) == {("tensor", "layers.1.attention.wo.weight")}
    assert "this file is an input" in run(folder, "-o", folder / "consolidated.safetensors").stderr


@pytest.mark.skipif("RLX_SHARED_DATA" not in os.environ, reason="needs the shared data")
@pytest.mark.parametrize("given", ["", "params.json"])
def test_pixtral(given):
    name = "mistralai--Pixtral-12B-2409"
    with (SHARED / "recent/expected.tsv").open() as table:
        [row] = [row for row in csv.DictReader(table, delimiter="\t") if row["folder"] == name]
    report = sizes(SHARED / "recent" / name / given)
    assert [report["parameters"], report["kv_bytes_per_token"], report["provisional"], report["model"]["name"]] == [
        int(row["parameters"]),
        int(row["kv_bytes_per_token_16bit"]),
        False,
        name,
    ]
