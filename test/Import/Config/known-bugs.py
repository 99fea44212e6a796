# RUN: %python %s
"""What other tools were reported to get wrong. Each value is worked out from the fields given."""

import json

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


# LMCache/LMCache#688: head_dim is read, not derived.
qwen = model("qwen3", 36, 2560, 32, num_key_value_heads=8, head_dim=128, intermediate_size=9728, vocab_size=151936)
assert kv(qwen) == 147456
assert (site(qwen, "attn.q")["params"]["k"], site(qwen, "attn.q")["params"]["n"]) == (2560, 4096)

# vllm-project/vllm#29736: grouped queries; and a rank holds at least one KV head.
llama = model("llama", 32, 4096, 32, num_key_value_heads=8)
assert kv(llama) == 131072
assert kv(llama | {"num_key_value_heads": None}) == 4 * 131072
assert kv(llama, "tp=8") == kv(llama, "tp=32") == 131072 / 8

# huggingface/trl#6731: tying changes the parameters, not the FLOPs.
for tied in (True, False):
    config = qwen | {"tie_word_embeddings": tied}
    assert (site(config, "embed.lookup")["flops"], site(config, "head.lm_head")["flops"]) == (0, 777912320)
    assert sizes(checkpoint(config))["parameters"] == 4022468096 + (0 if tied else 151936 * 2560)

# huggingface/transformers#38002: a window that is switched off.
off = model("qwen2", 2, 256, 32, sliding_window=4096, use_sliding_window=False)
assert site(off, "attn.attend")["params"]["window"] == 0

# vllm-project/vllm#55624: a window that is on.
windowed = model("mistral", 4, 1024, 8, sliding_window=4096, layer_types=["sliding_attention", "full_attention"] * 2)
full = windowed | {"layer_types": ["full_attention"] * 4}
flops = [
    sum(row["flops"] for row in rows(config, "modes=decode context=32768") if row["site"] == "attn.attend")
    for config in (windowed, full)
]
cached = [sizes(checkpoint(config), "context=32768")["kv_bytes_per_sequence"] for config in (windowed, full)]
assert flops[0] / flops[1] == cached[0] / cached[1] == 0.5625

# jranaraki/vllm-fit#27: experts.
mixtral = model("mixtral", 32, 4096, 32, num_key_value_heads=8, intermediate_size=14336, vocab_size=32000)
report = sizes(checkpoint(mixtral | {"num_local_experts": 8, "num_experts_per_tok": 2}))
assert (report["parameters"], report["active_parameters"]) == (46702792704, 12879925248)

# vllm-project/vllm#54228: 16 tokens that each choose 8 of 128 experts read 82.4.
experts = model("qwen3_moe", 1, 4096, 4, num_experts=128, num_experts_per_tok=8, moe_intermediate_size=4096)
assert_near(site(experts, "moe.experts_down", "rows=16")["bytes"] / (2 * 4096 * 4096), 82.4, 0.002)

# ai-dynamo/aiconfigurator#912: a latent cache, known by its fields and not divided.
latent = model("brand_new", 61, 256, 64, num_key_value_heads=64, kv_lora_rank=512, qk_rope_head_dim=64)
latent |= {"qk_nope_head_dim": 128, "v_head_dim": 128}
assert kv(latent) == kv(latent, "tp=8") == 70272

# lmstudio-ai/lmstudio-bug-tracker#1862: linear layers have a state, not a cache.
hybrid = model("qwen3_5_text", 64, 256, 24, num_key_value_heads=4, head_dim=256, full_attention_interval=4)
report = sizes(checkpoint(hybrid | {"linear_num_value_heads": 48}), "context=262144")
assert report["kv_bytes_per_sequence"] == 16384 * 2**20
assert report["state_bytes_per_sequence"] == 48 * (48 * 128 * 128 * 4 + (16 + 16 + 48) * 128 * 3 * 2)

# jranaraki/vllm-fit#31: nested configs.
text = TINY | {"num_hidden_layers": 40}
for wrapper in [{key: text} for key in ("text_config", "llm_config", "language_config")] + [
    {"thinker_config": {"text_config": text}}
]:
    assert sizes(checkpoint({"num_hidden_layers": 33} | wrapper))["model"]["blocks"]["attn"] == 40

# ai-dynamo/dynamo#2882: Infinity, in both of its spellings.
mamba = model("nemotron_h", 1, 256, 4, hybrid_override_pattern="M")
for infinity in (float("inf"), {"__float__": "Infinity"}):
    for config in (mamba, mamba | {"model_type": "mamba2", "num_heads": 8}):
        assert site(config | {"time_step_limit": [0.0, infinity]}, "mamba.ssm")["count"] == 1

# ai-dynamo/aiconfigurator#1248: ignore lists, under any key and in either file.
for key in ("ignore", "exclude_modules", "modules_to_not_convert", "ignored_layers"):
    for entry, plain in [("model.layers.1.self_attn*", [1]), ("re:.*self_attn.*", [0, 1])]:
        table = {"quant_algo": "NVFP4", key: [entry, "lm_head"]}
        for folder in (
            checkpoint(TINY, hf_quant_config={"quantization": table}),
            checkpoint(TINY | {"quantization_config": table | {"quant_method": "modelopt"}}),
        ):
            found = venn(folder, "modes=decode")["runs"][0]["sites"]
            assert [row["layers"] for row in found if (row["site"], row["weight"]) == ("attn.q", "bf16")] == [plain]
            assert sites({"sites": found})["ffn.up"]["weight"] == "nvfp4/g16"

# Open-Athena/MarinFold#184: keys that transformers 5 renamed.
renamed = TINY | {"dtype": "float16", "rope_parameters": {"rope_type": "llama3", "rope_theta": 500000, "factor": 8.0}}
assert site(renamed, "attn.rope")["params"]["scaling"] == "llama3"
assert site(renamed, "attn.q")["weight"] == "f16"
assert "rope_theta" not in json.dumps(sizes(checkpoint(renamed))["assumptions"])
