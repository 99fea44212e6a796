# RUN: %pytest %s
"""A name that RLX does not know is an open question and an opaque op, never a refusal."""

import os

import pytest
from harness import TINY, checkpoint, questions, refusal, run, sites, sizes, validate, venn

MOE = TINY | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
LATENT = TINY | {"model_type": "deepseek_v3", "moe_intermediate_size": 64, "first_k_dense_replace": 1}
MAMBA = {"model_type": "mamba", "hidden_size": 64, "num_hidden_layers": 2, "vocab_size": 100}
PACKED = TINY | {"model_type": "phi3"}


@pytest.mark.parametrize(
    "config, key, value, site",
    [
        pytest.param(TINY, "hidden_act", "zig", "ffn.act", id="activation"),
        pytest.param(PACKED, "hidden_act", "zig", "ffn.act", id="packed-activation"),
        pytest.param(MOE, "hidden_act", "zig", "moe.experts_act", id="expert-activation"),
        pytest.param(MAMBA, "hidden_act", "zig", "mamba.conv_act", id="mamba-activation"),
        # Gemma 2 reads another key, and DeepSeek-V3 fixes its routing; an engine may not.
        pytest.param(
            TINY | {"model_type": "gemma2", "num_key_value_heads": 2},
            "hidden_act",
            "zig",
            "ffn.act",
            id="gemma2-activation",
        ),
        pytest.param(LATENT, "scoring_func", "zig", "moe.top_k", id="scoring"),
        pytest.param(LATENT, "topk_method", "zig", "moe.top_k", id="top-k-method"),
        pytest.param(TINY, "rope_scaling", {"rope_type": "zig", "bands": "many"}, "attn.rope", id="rope-type"),
        pytest.param(LATENT, "rope_scaling", {"type": "zig"}, "attn.rope", id="latent-rope-type"),
        pytest.param(TINY, "position_embedding_type", "zig", "attn.rope", id="position-embedding"),
        pytest.param(TINY, "layer_types", ["full_attention", "zig"], "opaque.zig", id="layer-type"),
        pytest.param(
            LATENT | {"model_type": "deepseek_v32"}, "mlp_layer_types", ["dense", "zig"], "ffn.zig", id="mlp-layer-type"
        ),
        pytest.param(TINY, "quantization_config", {"quant_method": "zig"}, "attn.norm_quant", id="quantizer"),
        pytest.param(
            MOE,
            "quantization_config",
            {"quant_method": "modelopt", "quant_algo": "zig"},
            "moe.experts_act_quant",
            id="quantizer-algorithm",
        ),
        pytest.param(
            MOE, "quantization_config", {"quant_method": "fp8", "fmt": "zig"}, "moe.norm_quant", id="fp8-format"
        ),
    ],
)
def test_an_unknown_name_is_an_opaque_op_and_one_question(config, key, value, site):
    model = checkpoint(config | {key: value})
    for options in ("tp=1", "tp=2"):
        report = validate(venn(model, f"modes=decode {options}"))
        row = sites(report["runs"][0])[site]
        assert (row["op"], row["params"]["what"], row["outcome"]) == ("rlx.opaque", "zig", "unknown"), (key, site)
        kind = "quantization" if key == "quantization_config" else "value"
        assert [it for it, name in questions(report) if name.endswith("=zig")] == [kind], report["open_questions"]
        assert "op" not in dict(questions(report)) and report["verdict"] == "unknown"
    sharded = run(model, "--rlx-shard=tp=2", check=True).stdout
    assert run("--verify-roundtrip", "-o", os.devnull, input=sharded).returncode == 0


def test_an_opaque_activation_works_on_a_ranks_columns_and_needs_no_collective():
    plain, strange = (sites(venn(checkpoint(TINY | it), "tp=2")["runs"][0]) for it in ({}, {"hidden_act": "zig"}))
    assert set(strange) == set(plain) and strange["ffn.act"]["bytes"] == 2 * 3 * 256 * 2


def test_only_the_projections_that_an_unknown_quantizer_exempts_have_known_kernels():
    table = {"quant_method": "zig", "modules_to_not_convert": ["self_attn"]}
    found = sites(venn(checkpoint(TINY | {"quantization_config": table}))["runs"][0])
    assert [found[name]["outcome"] for name in ("ffn.up", "attn.q", "head.lm_head")] == ["unknown", "native", "native"]


def test_a_question_has_the_layers_that_it_touches():
    # Here the MLP of one layer in two.
    (question,) = venn(checkpoint(LATENT | {"scoring_func": "zig"}))["open_questions"]
    assert (question["layers"], question["mechanism"]) == ([1], "experts and routing")


def test_a_question_has_the_weights_that_it_touches():
    (question,) = venn(checkpoint(TINY | {"hidden_act": "zig"}))["open_questions"]
    assert question["layers"] == [0, 1]
    assert question["weight_share"] == (2 * 3 * 256 * 512 + 2 * 256) / sizes(checkpoint(TINY))["parameters"]


def test_quantized_layers_that_match_no_module_are_a_question():
    layers = {f"model.layers.{i}.block_sparse_mlp": {"quant_algo": "NVFP4"} for i in range(2)}
    mixed = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
    (question,) = sizes(checkpoint(TINY, hf_quant_config=mixed))["open_questions"]
    assert (question["kind"], question["name"], question["layers"]) == ("quantization", next(iter(layers)), [0, 1])


@pytest.mark.parametrize(
    "entry, is_open",
    [
        ("model.layers.1.mlp.down_proj", False),
        ("model.layers.2.mlp.down_proj", True),
        ("re:.*self_attention.*", True),
        ("qkv_proj", False),
        ("re:.*mlp.gate$", False),
        ("model.visual*", False),
    ],
)
def test_an_ignored_entry_must_match_a_module_unless_it_is_of_a_tower(entry, is_open):
    table = {"quant_method": "fp8", "ignore": ["lm_head", entry]}
    assert sizes(checkpoint(TINY | {"quantization_config": table}))["provisional"] == is_open


@pytest.mark.parametrize(
    "change, is_open",
    [
        pytest.param({"use_rope": False}, True, id="usually-on"),
        pytest.param({"add_cross_attention": False}, False, id="usually-off"),
        pytest.param({"zig": None}, False, id="null"),
    ],
)
def test_a_switch_that_is_off_is_news_only_if_it_is_usually_on(change, is_open):
    assert sizes(checkpoint(TINY | change))["provisional"] == is_open


ODD = {"rope_theta": [1e4, 1e6], "intermediate_size": [512, 1024]}


def test_a_value_of_the_wrong_kind_is_bad_input_to_a_known_type():
    assert "rope_theta: expected a finite number" in refusal(checkpoint(TINY | {"rope_theta": ODD["rope_theta"]}))


def test_an_unknown_type_may_mean_something_by_a_value_of_the_wrong_kind():
    report = sizes(checkpoint(TINY | ODD | {"model_type": "zig"}))
    assert questions(report) == {("model_type", "zig"), ("value", "rope_theta"), ("value", "intermediate_size")}


def test_even_an_unknown_type_needs_a_number_for_its_hidden_size():
    assert 'hidden_size: expected an integer from 1 to 16777216, found "wide"' in refusal(
        checkpoint(TINY | {"model_type": "zig", "hidden_size": "wide"})
    )


def without(key, **more):
    return checkpoint({name: value for name, value in TINY.items() if name != key} | more)


@pytest.mark.parametrize(
    "key, more, named",
    [
        pytest.param(
            "hidden_size",
            {"model_type": "zig", "model_dim": 256, "decay": 2},
            "look like it: model_dim = 256;",
            id="synonym",
        ),
        pytest.param(
            "intermediate_size",
            {"model_type": "zig", "block": {"d_ff": 512}},
            "look like it: block.d_ff = 512;",
            id="nested",
        ),
        pytest.param("num_hidden_layers", {"model_type": "zig", "depth": 2}, "look like it: depth = 2;", id="depth"),
        pytest.param("vocab_size", {"vocb_size": 1000}, "look like it: vocb_size = 1000;", id="misspelled"),
        pytest.param("intermediate_size", {"ffn_dim": 512}, "look like it: ffn_dim = 512;", id="known-type"),
        pytest.param(
            "num_attention_heads", {"model_type": "zig", "lanes": 4}, "were not read: lanes = 4;", id="unlike"
        ),
    ],
)
def test_the_refusal_of_a_missing_size_names_the_likely_keys(key, more, named):
    assert named in refusal(without(key, **more))


def test_a_guessed_intermediate_size_is_a_question():
    assert ("key", "intermediate_size") in questions(sizes(without("intermediate_size", model_type="zig")))


def test_a_wrappers_class_never_overrides_its_text_config():
    wrapper = {"model_type": "mistral3", "architectures": ["Mistral3ForConditionalGeneration"]}
    text = MOE | {"model_type": "zig"}
    report = sizes(checkpoint(wrapper | {"text_config": text, "tie_word_embeddings": False}))
    assert (report["parameters"], questions(report)) == (sizes(checkpoint(MOE))["parameters"], {("model_type", "zig")})


def test_an_unknown_wrapper_is_a_question():
    assert questions(sizes(checkpoint({"model_type": "zag", "text_config": TINY}))) == {("model_type", "zag")}


@pytest.mark.parametrize("name", ["DeciLMForCausalLM", "Qwen3ForCausalLM", "LlamaForSequenceClassification"])
def test_a_class_that_does_not_go_with_the_type_is_a_question(name):
    assert questions(sizes(checkpoint(TINY | {"architectures": [name]}))) == {("model_type", name)}


@pytest.mark.parametrize(
    "config, name",
    [
        pytest.param(TINY, "mlp", id="mlp"),
        pytest.param(TINY, "moe", id="moe"),
        pytest.param(TINY, "chunked_attention", id="chunked_attention"),
        pytest.param(TINY, "deepseek_sparse_attention", id="deepseek_sparse_attention"),
        pytest.param(MOE, "moe", id="moe-in-mixtral"),
    ],
)
def test_the_layer_types_of_another_model_mean_nothing_to_this_one(config, name):
    report = venn(checkpoint(config | {"layer_types": ["full_attention", name]}))
    assert questions(report) == {("value", f"layer_types={name}")} and f"opaque.{name}" in sites(report["runs"][0])


def quantized(**table):
    return {"quantization_config": table}


def grouped(group=None, weights=None, **table):
    own = {"targets": ["Linear"], "weights": {"num_bits": 8, "type": "float"} | (weights or {})} | (group or {})
    return quantized(quant_method="compressed-tensors", config_groups={"0": own}, **table)


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}


@pytest.mark.parametrize(
    "change, word",
    [
        pytest.param(quantized(quant_method="modelopt_fp3", quant_algo="FP8"), "modelopt_fp3", id="modelopt-variant"),
        pytest.param(quantized(quant_method="zig", quant_algo="FP8"), "zig", id="unknown-method"),
        pytest.param(quantized(quant_method="modelopt"), "quantization_config", id="modelopt-without-algorithm"),
        pytest.param(quantized(quant_method="compressed-tensors"), "quantization_config", id="no-groups"),
        pytest.param(
            quantized(quant_method="zig", modules_to_not_convert="lm_head", ignore={"a": 1}), "zig", id="odd-lists"
        ),
        pytest.param(quantized(quant_method="fp8", kv_cache_scheme="zig"), "zig", id="cache-scheme"),
        pytest.param(quantized(quant_method="fp8", bits=4), "bits", id="fp8-bits"),
        pytest.param(quantized(**GPTQ, dynamic={".*mlp.*": {"zig": 2}}), "zig", id="dynamic-key"),
        pytest.param({"quantization": "int4"}, "int4", id="quantization-string"),
        pytest.param({"rope_scaling": "zig"}, "zig", id="rope-string"),
        pytest.param(grouped({"format": "zig"}), "zig", id="group-format"),
        pytest.param(grouped({"output_activations": {"num_bits": 8}}), "output_activations", id="output-activations"),
        pytest.param(grouped(weights={"zig": 4}), "zig", id="weights-key"),
        pytest.param(grouped(sparsity_config={"format": "dense", "sparsity_structure": "2:4"}), "2:4", id="sparsity"),
        pytest.param({"use_mamba_mixer": True}, "use_mamba_mixer", id="mixer-switch"),
        pytest.param({"summary_tokens": 8}, "summary_tokens", id="unknown-count"),
        pytest.param(
            {"model_type": "llava", "text_config": TINY, "audio_lora": {"r": 320}}, "audio_lora", id="wrapper-key"
        ),
        pytest.param({"model_type": "llava", "text_config": TINY, "dtype": "zig"}, "zig", id="wrapper-dtype"),
        pytest.param(
            {"model_type": "llava", "text_config": TINY | grouped()} | quantized(**GPTQ),
            "quantization_config",
            id="two-quantizers",
        ),
        pytest.param(
            {"model_type": "llava", "text_config": TINY | grouped()} | grouped(), None, id="same-quantizer-twice"
        ),
        # What tools save as a matter of routine.
        pytest.param(
            grouped(weights={"observer": "minmax"}, sparsity_config={"format": "dense"}),
            None,
            id="routine-compressed-tensors",
        ),
        pytest.param(
            quantized(**GPTQ, batch_size=1, dataset="c4", use_exllama=True, exllama_config={"version": 1}),
            None,
            id="routine-gptq",
        ),
    ],
)
def test_an_oddity_is_one_question_and_routine_is_none(change, word):
    names = [name for _, name in questions(sizes(checkpoint(TINY | change)))]
    assert len(names) == bool(word) and all(word in name for name in names)
