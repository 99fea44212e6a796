# RUN: %pytest %s
"""Each quantizer's config gives each module its format, and weights their true size."""

import pytest
from harness import TINY, checkpoint, refusal, sizes, venn

MOE = TINY | {"model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 128}


def formats(folder, options=""):
    """Weight and activation by site, and by site and layer."""
    found = {}
    for row in venn(folder, f"modes=decode {options}")["runs"][0]["sites"]:
        for key in [row["site"], *((row["site"], layer) for layer in row["layers"])]:
            found[key] = (row["weight"], row["activation"])
    return found


def declared(table, config=TINY):
    return checkpoint(config | {"quantization_config": table})


def group(weights, activations=None, targets=("Linear",)):
    return {"targets": list(targets), "weights": weights, "input_activations": activations}


def compressed(*groups, **more):
    return {
        "quant_method": "compressed-tensors",
        "config_groups": dict(enumerate(groups)),
        "ignore": ["lm_head"],
    } | more


INT4 = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32}
FP8 = {"type": "float", "num_bits": 8}
BNB = {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}


# The bytes of a 256 x 256 attn.q: 65536 values, then what goes with each scale.
@pytest.mark.parametrize(
    "table, expected, size",
    [
        pytest.param(
            {"quant_method": "awq", "bits": 4, "group_size": 128}, ("int4/g128", "bf16"), 32768 + 512 * 2.5, id="awq"
        ),
        pytest.param(
            {"quant_method": "gptq", "bits": 8, "group_size": -1}, ("int8/channel", "bf16"), 65536 + 256 * 2, id="gptq"
        ),
        pytest.param(BNB, ("nf4/g64", "bf16"), 32768 + 1024 * 4, id="bnb-nf4"),
        pytest.param(
            BNB | {"bnb_4bit_use_double_quant": True}, ("nf4/g64", "bf16"), 32768 + 1024, id="bnb-double-quant"
        ),
        pytest.param(
            {"quant_method": "bitsandbytes", "load_in_8bit": True},
            ("int8/channel", "int8/token"),
            65536 + 256 * 4,
            id="bnb-int8",
        ),
        pytest.param({"bits": 4, "group_size": 64}, ("int4/g64", "bf16"), 32768 + 1024 * 4, id="mlx"),
        pytest.param(
            {"bits": 4, "group_size": 32, "mode": "mxfp4"}, ("mxfp4/g32", "bf16"), 32768 + 2048, id="mlx-mxfp4"
        ),
        pytest.param(
            {"quant_method": "modelopt", "quant_algo": "NVFP4"},
            ("nvfp4/g16", "nvfp4/g16"),
            32768 + 4096 + 4,
            id="modelopt-nvfp4",
        ),
        pytest.param(
            {"quant_method": "modelopt", "quant_algo": "FP8"},
            ("fp8/tensor", "fp8/tensor"),
            65536 + 4,
            id="modelopt-fp8",
        ),
        pytest.param(compressed(group(INT4)), ("int4/g32", "bf16"), 32768 + 2048 * 2, id="compressed-int4"),
        pytest.param(
            compressed(group(FP8 | {"strategy": "channel"}, FP8 | {"strategy": "token", "dynamic": True})),
            ("fp8/channel", "fp8/token"),
            65536 + 256 * 4,
            id="compressed-fp8",
        ),
    ],
)
def test_a_quantizer_gives_its_format_and_size(table, expected, size):
    folder = declared(table)
    found = formats(folder)
    assert found["attn.q"] == expected
    assert next(row for row in sizes(folder)["sites"] if row["site"] == "attn.q")["weight_bytes"] == 2 * size
    is_mlx = "quant_method" not in table
    assert (found["head.lm_head"][0] != "bf16") == (found["embed.lookup"][0] != "bf16") == is_mlx


def test_mxfp4_quantizes_only_the_experts():
    found = formats(declared({"quant_method": "mxfp4"}, MOE))
    assert [found[name][0] for name in ("moe.experts_up", "moe.router", "attn.q")] == ["mxfp4/g32", "bf16", "bf16"]


def test_mlx_gives_one_module_its_own_format():
    found = formats(
        declared({"bits": 4, "group_size": 64, "model.layers.1.mlp.gate": {"bits": 8, "group_size": 64}}, MOE)
    )
    assert (found["moe.router", 0][0], found["moe.router", 1][0]) == ("int4/g64", "int8/g64")


def test_mixed_precision_goes_by_module_whatever_the_wrappers_prefix():
    layers = {
        "model.language_model.layers.0.self_attn.o_proj": {"quant_algo": "FP8"},
        "lm_head": {"quant_algo": "W4A16_NVFP4"},
    }
    mixed = {"quant_algo": "MIXED_PRECISION", "kv_cache_quant_algo": "FP8", "quantized_layers": layers}
    folder = checkpoint(TINY, hf_quant_config={"quantization": mixed})
    found = formats(folder)
    assert [found[key][0] for key in [("attn.o", 0), ("attn.o", 1), "head.lm_head"]] == [
        "fp8/tensor",
        "bf16",
        "nvfp4/g16",
    ]
    assert sizes(folder)["kv_bytes_per_token"] == 2 * 2 * 2 * 64


@pytest.mark.parametrize(
    "entry, plain",
    [
        ("model.layers.1", {1}),
        ("model.layers.1.*", {1}),
        ("model.layers.1*", {1, 10, 11}),
        ("language_model.model.layers.2.*", {2}),
        (r"re:.*layers\.1\.self_attn", {1}),
        (r"re:model\.layers\.(3|4)\.", {3, 4}),
        (r"re:.*layers\.1\d\.", {10, 11}),
        (r"re:.*layers\.10?\.", {1, 10}),
        (r"re:(?!.*layers\.\d\.).*", {10, 11}),
    ],
)
def test_an_ignored_entry_tells_layer_1_from_layer_10(entry, plain):
    found = formats(declared(compressed(group(INT4), ignore=[entry]), TINY | {"num_hidden_layers": 12}))
    assert {layer for layer in range(12) if found["attn.q", layer][0] == "bf16"} == plain


def test_dynamic_rules_of_gptq_change_and_exempt_modules():
    table = {
        "quant_method": "gptq",
        "bits": 4,
        "group_size": 64,
        "dynamic": {"+:.*down": {"bits": 8}, "-:.*q_proj": {}},
    }
    found = formats(declared(table))
    assert [found[name][0] for name in ("ffn.up", "ffn.down", "attn.q")] == ["int4/g64", "int8/g64", "bf16"]


def test_one_expert_cannot_differ_from_the_rest():
    one_expert = compressed(group(INT4), ignore=["model.layers.0.mlp.experts.2"])
    assert "experts.2.gate_proj is quantized differently" in refusal(declared(one_expert, MOE))


@pytest.fixture
def fp8():
    return declared({"quant_method": "fp8", "weight_block_size": [128, 128]})


@pytest.fixture
def tied():
    return checkpoint(TINY | {"tie_word_embeddings": True})


def test_the_last_match_of_precision_wins_and_quantizers_come_and_go_with_it(fp8):
    found = formats(fp8, "precision=ffn.*:nvfp4/g16,ffn.down:int8/channel:int8/token")
    assert found["ffn.up"] == ("nvfp4/g16", "bf16") and "ffn.norm_quant" not in found
    assert found["ffn.down"] == ("int8/channel", "int8/token") and "ffn.act_quant" in found
    assert found["attn.q"] == ("fp8/block128x128", "fp8/g128")


def test_quantizing_a_tied_head_adds_a_copy_but_no_parameters(tied):
    before, after = sizes(tied), sizes(tied, "precision=head.*:fp8/tensor")
    assert (after["parameters"], after["weight_bytes"]) == (before["parameters"], before["weight_bytes"] + 256000 + 4)


def test_a_group_must_divide_the_width(tied):
    assert "ffn.gate: width 256 is not a multiple of the group 96" in refusal(
        tied, "--venn-report=precision=ffn.*:int4/g96"
    )


def test_precision_undoes_a_quantizer(fp8):
    report = sizes(declared({"bits": 4, "group_size": 64}), "precision=*:bf16")
    assert report["weight_bytes"] == 2 * sizes(fp8)["parameters"]


def test_a_group_must_divide_the_cached_vectors(tied):
    assert "vectors of 64 values are not a multiple" in refusal(tied, "--venn-report=kv-dtype=int4/g96")


@pytest.fixture
def fused():
    return declared({"quant_method": "fp8", "ignored_layers": ["qkv_proj"], "expert_dtype": "fp4"})


def test_the_name_of_a_merged_projection_stands_for_its_parts(fused):
    assert [formats(fused)[name][0] for name in ("attn.k", "attn.o")] == ["bf16", "fp8/tensor"]


def test_unread_keys_get_a_warning(fused):
    assert sizes(fused)["model"]["warnings"] == [
        'These keys of quantization_config were not read: expert_dtype = "fp4".'
    ]
