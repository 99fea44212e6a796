# RUN: %pytest %s
"""Each quantizer's config gives each module its format, and weights their true size."""

import pytest
from cases import named
from harness import TINY, checkpoint, questions, refusal, run, save_header, sizes, venn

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
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 64}
ROUND = {"quant_method": "auto-round", "bits": 4, "group_size": 64, "sym": True, "data_type": "int"}
BLOCKS = {"quant_method": "fp8", "weight_block_size": [128, 128]}


def modelopt(algorithm, **more):
    return {"quant_method": "modelopt", "quant_algo": algorithm} | more


def quark(weight, inputs=None, **more):
    layer = {"weight": weight, "input_tensors": inputs}
    return {"quant_method": "quark", "global_quant_config": layer, "exclude": ["lm_head"]} | more


def torchao(name, **data):
    return {"quant_method": "torchao", "quant_type": {"default": {"_type": name, "_version": 2, "_data": data}}}


QUARK_FP8 = {"dtype": "fp8_e4m3", "qscheme": "per_tensor"}
QUARK_MX = {"qscheme": "per_group", "group_size": 32, "scale_format": "e8m0"}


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
        *named(
            {
                "bitnet": ({"quant_method": "bitnet"}, ("ternary/tensor", "int8/token"), 16384 + 2),
                "modelopt-mxfp4": (modelopt("MXFP4"), ("mxfp4/g32", "mxfp4/g32"), 32768 + 2048),
                "modelopt-small-blocks": (
                    modelopt("fp8_pb_wo", group_size=64),
                    ("fp8/block64x64", "fp8/g64"),
                    65536 + 16 * 4,
                ),
                "modelopt-int8-groups": (modelopt("INT8_PB_WO", group_size=32), ("int8/g32", "bf16"), 65536 + 2048 * 4),
                "modelopt-q8": (modelopt("Q8_0", group_size=32, packing="ggml"), ("q8_0", "bf16"), 2048 * 34),
                "quark-mxfp6": (
                    quark(QUARK_MX | {"dtype": "fp6_e3m2"}, QUARK_MX | {"dtype": "fp6_e3m2", "is_dynamic": True}),
                    ("mxfp6e3m2/g32", "mxfp6e3m2/g32"),
                    49152 + 2048,
                ),
                "autoround-nvfp4": (
                    ROUND | {"data_type": "nv_fp", "group_size": 16},
                    ("nvfp4/g16", "bf16"),
                    32768 + 4096 + 4,
                ),
                "torchao-int4": (
                    torchao("Int4WeightOnlyConfig", group_size=64),
                    ("int4/g64", "bf16"),
                    32768 + 1024 * 4,
                ),
                "torchao-fp8": (
                    torchao("Float8DynamicActivationFloat8WeightConfig", granularity=[{"_type": "PerRow"}] * 2),
                    ("fp8/channel", "fp8/token"),
                    65536 + 256 * 4,
                ),
                "torchao-mx": (torchao("MXDynamicActivationMXWeightConfig"), ("mxfp8/g32", "mxfp8/g32"), 65536 + 2048),
            }
        ),
    ],
)
def test_a_quantizer_gives_its_format_and_size(table, expected, size):
    folder = declared(table)
    found = formats(folder)
    assert found["attn.q"] == expected and not sizes(folder)["provisional"]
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
    found = formats(declared(modelopt("FP8", ignore=[entry]), TINY | {"num_hidden_layers": 12}))
    assert {layer for layer in range(12) if found["attn.q", layer][0] == "bf16"} == plain


OLD, NEW = {"transformers_version": "4.57.1"}, {"transformers_version": "5.17.0"}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 64}


# test/Execution/packed.py holds the rules of the libraries that it installs against their own code.
@pytest.mark.parametrize(
    "table, config, plain, is_open",
    named(
        {
            "awq-takes-any-text": (AWQ | {"modules_to_not_convert": ["gate"]}, {}, {"ffn.gate", "head.lm_head"}, False),
            "fp8-takes-whole-parts": (
                BLOCKS | {"ignored_layers": ["model.layers.0.mlp.gate"]},
                {},
                {"head.lm_head"},
                False,
            ),
            "fp8-takes-expressions": (
                BLOCKS | {"ignored_layers": [r".*\.(q|up)_proj"]},
                {},
                {"attn.q", "ffn.up", "head.lm_head"},
                False,
            ),
            "transformers-4-takes-a-parent": (BNB | {"llm_int8_skip_modules": ["self_attn"]}, OLD, {"attn.q"}, False),
            "transformers-5-does-not": (BNB | {"llm_int8_skip_modules": ["self_attn"]}, NEW, set(), True),
            "compressed-tensors-takes-no-ending": (compressed(group(INT4), ignore=["q_proj"]), {}, set(), True),
            "gptq-exempts-what-it-lists": (
                GPTQ | {"modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"]], "dynamic": {"-:.*up": {}}},
                {},
                {"attn.q", "ffn.up", "head.lm_head"},
                False,
            ),
        }
    ),
)
def test_each_method_has_its_own_rule_for_names(table, config, plain, is_open):
    folder = declared(table, TINY | config)
    found = formats(folder)
    assert {site for site in ("attn.q", "ffn.gate", "ffn.up", "head.lm_head") if found[site][0] == "bf16"} == plain
    assert sizes(folder)["provisional"] == is_open


def test_a_name_wins_over_an_expression_and_that_over_a_class():
    channels = FP8 | {"strategy": "channel"}
    table = compressed(
        group(INT4 | {"num_bits": 8}, targets=[f"model.layers.{i}.mlp.up_proj" for i in range(2)]),
        group(channels, targets=["re:.*mlp"]),
        group(INT4),
    )
    found = formats(declared(table))
    assert [found[site][0] for site in ("ffn.up", "ffn.down", "attn.q")] == ["int8/g32", "fp8/channel", "int4/g32"]


def test_autoround_keeps_to_its_blocks_and_names_other_modules():
    extra = {"lm_head": {"bits": 8}, "model.layers.0.mlp.gate": {"bits": 8}, r"experts\.\d+\.down": {"bits": 2}}
    found = formats(declared(ROUND | {"block_name_to_quantize": "model.layers.0", "extra_config": extra}, MOE))
    keys = [("attn.q", 0), ("attn.q", 1), "head.lm_head", ("moe.router", 0), "moe.experts_down"]
    assert [found[key][0] for key in keys] == ["int4/g64", "bf16", "int8/g64", "int8/g64", "int2/g64"]


def test_the_older_compression_config_is_read():
    folder = checkpoint(TINY | {"compression_config": compressed(group(INT4), quantization_status="frozen")})
    assert formats(folder)["attn.q"][0] == "int4/g32" and not sizes(folder)["provisional"]


def test_fp4_experts_come_with_scales_of_one_byte():
    """As in DeepSeek-V4."""
    folder = declared(BLOCKS | {"scale_fmt": "ue8m0"}, MOE | {"expert_dtype": "fp4"})
    report = sizes(folder)
    assert formats(folder)["moe.experts_down"] == ("mxfp4/g32", "fp8/g128") and not report["provisional"]
    found = {row["site"]: row["weight_bytes"] for row in report["sites"]}
    assert (found["attn.q"], found["moe.experts_down"]) == (2 * (65536 + 4), 2 * 4 * 256 * 128 * 17 // 32)


def test_what_modelopt_ignores_in_an_fp8_checkpoint_is_still_fp8():
    """As in NVIDIA's DeepSeek-V4-Flash-NVFP4."""
    layers = {"layers.0.mlp.experts": {"quant_algo": "NVFP4", "group_size": 16}}
    mixed = {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}
    table = BLOCKS | mixed | {"moe_quant_algo": "NVFP4", "ignore": ["*.self_attn.*", "head"]}
    folder = checkpoint(
        MOE | {"expert_dtype": "fp4", "quantization_config": table}, hf_quant_config={"quantization": mixed}
    )
    found = formats(folder)
    keys = ["attn.q", ("moe.experts_up", 0), ("moe.experts_up", 1), "head.lm_head"]
    assert [found[key][0] for key in keys] == ["fp8/block128x128", "nvfp4/g16", "mxfp4/g32", "bf16"]
    assert not sizes(folder)["provisional"]


def test_mxfp8_may_have_nvfp4_experts():
    table = {"quant_method": "mxfp8", "moe_quant_algo": "NVFP4", "moe_quant_format": "nvfp4-pack-quantized"}
    found = formats(declared(table | {"weight_block_size": [1, 32], "group_size": 16}, MOE))
    assert (found["attn.q"][0], found["moe.experts_up"][0]) == ("mxfp8/g32", "nvfp4/g16")


# Each of the two layers caches 256 values for a token.
@pytest.mark.parametrize(
    "table, size",
    named(
        {
            "int8": (modelopt("FP8", kv_cache_scheme={"type": "int", "num_bits": 8}), 512),
            "by-layer": (
                modelopt(
                    "FP8",
                    kv_cache_quant_algo="MIXED_PRECISION",
                    kv_cache_quantized_layers={"model.layers.1.self_attn": {"quant_algo": "FP8"}},
                ),
                512 + 256,
            ),
            "nvfp4": (modelopt("FP8", kv_cache_quant_algo="NVFP4_AFFINE"), 512 * 9 // 16),
            "groups": (compressed(group(INT4), kv_cache_scheme=INT4 | {"dynamic": True}), 256 + 16 * 2),
            "quark": (quark(QUARK_FP8, kv_cache_quant_config={"*k_proj": {"output_tensors": QUARK_FP8}}), 512),
        }
    ),
)
def test_a_quantizer_gives_the_kv_cache_its_size(table, size):
    report = sizes(declared(table))
    assert (report["kv_bytes_per_token"], report["provisional"]) == (size, False)


@pytest.mark.parametrize(
    "table, name",
    named(
        {
            "low-rank-branch": (modelopt("NVFP4_SVD", lora_rank=32), "quant_algo=NVFP4_SVD"),
            "unlike-keys-and-values": (
                modelopt("FP8", kv_cache_quant_algo="FP8_K_NVFP4_V"),
                "kv_cache_quant_algo=FP8_K_NVFP4_V",
            ),
            "bitnet-online": (
                {"quant_method": "bitnet", "linear_class": "autobitlinear", "quantization_mode": "online"},
                "quantization_mode=online",
            ),
            "bitnet-norms": ({"quant_method": "bitnet", "use_rms_norm": True}, "use_rms_norm=true"),
            "quark-rotation": (quark(QUARK_FP8, algo_config=[{"name": "rotation"}]), "name=rotation"),
            "quark-other-axis": (quark(QUARK_FP8 | {"qscheme": "per_channel", "ch_axis": 1}), "ch_axis=1"),
            "quark-plain-fp4": (quark({"dtype": "fp4", "qscheme": "per_group", "group_size": 32}), "dtype=fp4"),
            "torchao-class": (torchao("ZigConfig"), "_type=ZigConfig"),
            "autoround-type": (ROUND | {"data_type": "int_asym_dq"}, "data_type=int_asym_dq"),
            "attention": (compressed(group(INT4), group(None, FP8, ["LlamaAttention"])), "1"),
            "patterns-in-no-order": (
                GPTQ | {"dynamic": {"+:.*mlp": {"bits": 8}, "-:.*down": {}}},
                "model.layers.0.mlp.down_proj",
            ),
        }
    ),
)
def test_what_cannot_be_represented_is_one_question(table, name):
    assert questions(sizes(declared(table))) == {("quantization", name)}


def test_a_file_that_contradicts_the_config_is_a_question():
    folder = checkpoint(
        TINY | {"quantization_config": BLOCKS}, hf_quant_config={"quantization": {"quant_algo": "NVFP4"}}
    )
    assert questions(sizes(folder)) == {("quantization", "quant_algo=NVFP4")}


@pytest.mark.parametrize("scales", ["weight_scale", "weight_scale_inv", "scale"])
def test_scales_have_the_name_that_the_checkpoint_gives_them(scales):
    folder = declared(BLOCKS)
    save_header(folder / "model.safetensors", {f"model.layers.0.self_attn.q_proj.{scales}": ("F32", [2, 2])})
    assert f'<scales "model.layers.0.self_attn.q_proj.{scales}">' in run(folder).stdout


def test_so_do_the_scales_of_stacked_experts():
    folder, stacked = declared({"quant_method": "fp8"}, MOE), "model.layers.0.mlp.experts.down_proj"
    tensors = {stacked: ("F8_E4M3", [4, 256, 128]), f"{stacked}_scale_inv": ("F32", [4, 1, 1])}
    save_header(folder / "model.safetensors", tensors)
    assert f'<scales "{stacked}_scale_inv">' in run(folder).stdout


def test_a_smoothing_scale_is_a_site_that_is_sharded_with_its_input():
    folder = declared(modelopt("W8A8_SQ_PER_CHANNEL"))
    save_header(folder / "model.safetensors", {"model.layers.0.mlp.down_proj.pre_quant_scale": ("BF16", [512])})
    (row,) = (row for row in venn(folder, "modes=decode tp=2")["runs"][0]["sites"] if "smooth" in row["site"])
    assert (row["site"], row["layers"], row["bytes"]) == ("ffn.down_smooth", [0], 3 * 256 * 2)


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
    one_expert = compressed(group(INT4), ignore=[r"re:model\.layers\.0\.mlp\.experts\.2\."])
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
    return declared({"quant_method": "fp8", "ignored_layers": ["qkv_proj"], "router_dtype": "fp4"})


def test_the_name_of_a_merged_projection_stands_for_its_parts(fused):
    assert [formats(fused)[name][0] for name in ("attn.k", "attn.o")] == ["bf16", "fp8/tensor"]


def test_unread_keys_get_a_warning(fused):
    assert sizes(fused)["model"]["warnings"] == [
        'These keys of quantization_config were not read: router_dtype = "fp4".'
    ]
