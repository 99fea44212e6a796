# RUN: %python %s
"""A name that RLX does not know is an open question and an opaque op, never a refusal."""

import os

from harness import TINY, checkpoint, questions, refusal, run, sites, sizes, validate, venn

MOE = TINY | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
LATENT = TINY | {"model_type": "deepseek_v3", "moe_intermediate_size": 64, "first_k_dense_replace": 1}
MAMBA = {"model_type": "mamba", "hidden_size": 64, "num_hidden_layers": 2, "vocab_size": 100}
PACKED = TINY | {"model_type": "phi3"}

for config, key, value, site in [
    (TINY, "hidden_act", "zig", "ffn.act"),
    (PACKED, "hidden_act", "zig", "ffn.act"),
    (MOE, "hidden_act", "zig", "moe.experts_act"),
    (MAMBA, "hidden_act", "zig", "mamba.conv_act"),
    # Gemma 2 reads another key, and DeepSeek-V3 fixes its routing; an engine may not.
    (TINY | {"model_type": "gemma2", "num_key_value_heads": 2}, "hidden_act", "zig", "ffn.act"),
    (LATENT, "scoring_func", "zig", "moe.top_k"),
    (LATENT, "topk_method", "zig", "moe.top_k"),
    (TINY, "rope_scaling", {"rope_type": "zig", "bands": "many"}, "attn.rope"),
    (LATENT, "rope_scaling", {"type": "zig"}, "attn.rope"),
    (TINY, "position_embedding_type", "zig", "attn.rope"),
    (TINY, "layer_types", ["full_attention", "zig"], "opaque.zig"),
    (LATENT | {"model_type": "deepseek_v32"}, "mlp_layer_types", ["dense", "zig"], "ffn.zig"),
    (TINY, "quantization_config", {"quant_method": "zig"}, "attn.norm_quant"),
    (MOE, "quantization_config", {"quant_method": "modelopt", "quant_algo": "zig"}, "moe.experts_act_quant"),
    (MOE, "quantization_config", {"quant_method": "fp8", "fmt": "zig"}, "moe.norm_quant"),
]:
    model = checkpoint(config | {key: value})
    for options in ("tp=1", "tp=2"):
        report = validate(venn(model, f"modes=decode {options}"))
        row = sites(report["runs"][0])[site]
        assert (row["op"], row["params"]["what"], row["outcome"]) == ("rlx.opaque", "zig", "unknown"), (key, site)
        kind = "quantization" if key == "quantization_config" else "value"
        assert [it for it, name in questions(report) if name.endswith("=zig")] == [kind], report["open_questions"]
        assert "op" not in dict(questions(report)) and report["verdict"] == "unknown"
    sharded = run(model, "--rlx-shard=tp=2", check=True).stdout
    assert run("--verify-roundtrip", "-o", os.devnull, input=sharded).returncode == 0, (key, site)

# An opaque activation works on a rank's columns, and needs no collective of its own.
plain, strange = (sites(venn(checkpoint(TINY | it), "tp=2")["runs"][0]) for it in ({}, {"hidden_act": "zig"}))
assert set(strange) == set(plain) and strange["ffn.act"]["bytes"] == 2 * 3 * 256 * 2

# The kernel of a projection depends on its quantizer. Those that it exempts are known.
table = {"quant_method": "zig", "modules_to_not_convert": ["self_attn"]}
found = sites(venn(checkpoint(TINY | {"quantization_config": table}))["runs"][0])
assert [found[name]["outcome"] for name in ("ffn.up", "attn.q", "head.lm_head")] == ["unknown", "native", "native"]

# A question has the layers and the weights that it touches: here the MLP of one layer in two.
(question,) = venn(checkpoint(LATENT | {"scoring_func": "zig"}))["open_questions"]
assert (question["layers"], question["mechanism"]) == ([1], "experts and routing")
(question,) = venn(checkpoint(TINY | {"hidden_act": "zig"}))["open_questions"]
assert question["layers"] == [0, 1]
assert question["weight_share"] == (2 * 3 * 256 * 512 + 2 * 256) / sizes(checkpoint(TINY))["parameters"]

# Entries of a quantizer that match no module, which those of a tower need not.
layers = {f"model.layers.{i}.block_sparse_mlp": {"quant_algo": "NVFP4"} for i in range(2)}
mixed = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
(question,) = sizes(checkpoint(TINY, hf_quant_config=mixed))["open_questions"]
assert (question["kind"], question["name"], question["layers"]) == ("quantization", next(iter(layers)), [0, 1])
for entry, is_open in [
    ("model.layers.1.mlp.down_proj", False),
    ("model.layers.2.mlp.down_proj", True),
    ("re:.*self_attention.*", True),
    ("qkv_proj", False),
    ("re:.*mlp.gate$", False),
    ("model.visual*", False),
]:
    table = {"quant_method": "fp8", "ignore": ["lm_head", entry]}
    assert sizes(checkpoint(TINY | {"quantization_config": table}))["provisional"] == is_open, entry

# A switch that is off is news only if it is usually on.
for change, is_open in [({"use_rope": False}, True), ({"add_cross_attention": False}, False), ({"zig": None}, False)]:
    assert sizes(checkpoint(TINY | change))["provisional"] == is_open, change

# A known type with a value of the wrong kind is bad input. An unknown type may mean something by it.
odd = {"rope_theta": [1e4, 1e6], "intermediate_size": [512, 1024]}
assert "rope_theta: expected a finite number" in refusal(checkpoint(TINY | {"rope_theta": odd["rope_theta"]}))
report = sizes(checkpoint(TINY | odd | {"model_type": "zig"}))
assert questions(report) == {("model_type", "zig"), ("value", "rope_theta"), ("value", "intermediate_size")}
assert 'hidden_size: expected an integer from 1 to 16777216, found "wide"' in refusal(
    checkpoint(TINY | {"model_type": "zig", "hidden_size": "wide"})
)


def without(key, **more):
    return checkpoint({name: value for name, value in TINY.items() if name != key} | more)


for model, named in [
    (without("hidden_size", model_type="zig", model_dim=256, decay=2), "look like it: model_dim = 256;"),
    (without("intermediate_size", model_type="zig", block={"d_ff": 512}), "look like it: block.d_ff = 512;"),
    (without("num_hidden_layers", model_type="zig", depth=2), "look like it: depth = 2;"),
    (without("vocab_size", vocb_size=1000), "look like it: vocb_size = 1000;"),
    (without("intermediate_size", ffn_dim=512), "look like it: ffn_dim = 512;"),
    (without("num_attention_heads", model_type="zig", lanes=4), "were not read: lanes = 4;"),
]:
    assert named in refusal(model), refusal(model)
assert ("key", "intermediate_size") in questions(sizes(without("intermediate_size", model_type="zig")))

# A wrapper's class never overrides its text config, and an unknown wrapper or class is a question of its own.
wrapper = {"model_type": "mistral3", "architectures": ["Mistral3ForConditionalGeneration"]}
text = MOE | {"model_type": "zig"}
report = sizes(checkpoint(wrapper | {"text_config": text, "tie_word_embeddings": False}))
assert (report["parameters"], questions(report)) == (sizes(checkpoint(MOE))["parameters"], {("model_type", "zig")})
assert questions(sizes(checkpoint({"model_type": "zag", "text_config": TINY}))) == {("model_type", "zag")}
for name in ("DeciLMForCausalLM", "Qwen3ForCausalLM", "LlamaForSequenceClassification"):
    assert questions(sizes(checkpoint(TINY | {"architectures": [name]}))) == {("model_type", name)}

# The layer types of another model mean nothing to this one.
for config, name in [
    (TINY, "mlp"),
    (TINY, "moe"),
    (TINY, "chunked_attention"),
    (TINY, "deepseek_sparse_attention"),
    (MOE, "moe"),
]:
    report = venn(checkpoint(config | {"layer_types": ["full_attention", name]}))
    assert questions(report) == {("value", f"layer_types={name}")} and f"opaque.{name}" in sites(report["runs"][0])


def quantized(**table):
    return {"quantization_config": table}


def grouped(group=None, weights=None, **table):
    own = {"targets": ["Linear"], "weights": {"num_bits": 8, "type": "float"} | (weights or {})} | (group or {})
    return quantized(quant_method="compressed-tensors", config_groups={"0": own}, **table)


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}
for change, word in [
    (quantized(quant_method="modelopt_fp3", quant_algo="FP8"), "modelopt_fp3"),
    (quantized(quant_method="zig", quant_algo="FP8"), "zig"),
    (quantized(quant_method="modelopt"), "quantization_config"),
    (quantized(quant_method="compressed-tensors"), "quantization_config"),
    (quantized(quant_method="zig", modules_to_not_convert="lm_head", ignore={"a": 1}), "zig"),
    (quantized(quant_method="fp8", kv_cache_scheme="zig"), "zig"),
    (quantized(quant_method="fp8", bits=4), "bits"),
    (quantized(**GPTQ, dynamic={".*mlp.*": {"zig": 2}}), "zig"),
    ({"quantization": "int4"}, "int4"),
    ({"rope_scaling": "zig"}, "zig"),
    (grouped({"format": "zig"}), "zig"),
    (grouped({"output_activations": {"num_bits": 8}}), "output_activations"),
    (grouped(weights={"zig": 4}), "zig"),
    (grouped(sparsity_config={"format": "dense", "sparsity_structure": "2:4"}), "2:4"),
    ({"use_mamba_mixer": True}, "use_mamba_mixer"),
    ({"summary_tokens": 8}, "summary_tokens"),
    ({"model_type": "llava", "text_config": TINY, "audio_lora": {"r": 320}}, "audio_lora"),
    ({"model_type": "llava", "text_config": TINY, "dtype": "zig"}, "zig"),
    ({"model_type": "llava", "text_config": TINY | grouped()} | quantized(**GPTQ), "quantization_config"),
    ({"model_type": "llava", "text_config": TINY | grouped()} | grouped(), None),
    # What tools save as a matter of routine.
    (grouped(weights={"observer": "minmax"}, sparsity_config={"format": "dense"}), None),
    (quantized(**GPTQ, batch_size=1, dataset="c4", use_exllama=True, exllama_config={"version": 1}), None),
]:
    names = [name for _, name in questions(sizes(checkpoint(TINY | change)))]
    assert len(names) == bool(word) and all(word in name for name in names), (change, names)
