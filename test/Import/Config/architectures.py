# RUN: %python %s
"""What each model type makes of its keys, as transformers' modelling code has it."""

from harness import TINY, checkpoint, venn


def decode(changes, without=()):
    config = {key: value for key, value in (TINY | changes).items() if key not in without}
    report = venn(checkpoint(config), "modes=decode")
    return report["runs"][0]["sites"], report["assumptions"]


def values(changes, site, param, without=()):
    """The parameter in each layer that has the site."""
    rows = [row for row in decode(changes, without)[0] if row["site"] == site]
    found = {layer: row["params"][param] for row in rows for layer in row["layers"]}
    return [found.get(layer) for layer in range(max(found, default=-1) + 1)]


def windows(**changes):
    return values(changes | {"num_hidden_layers": 3}, "attn.attend", "window")


MOE = {"model_type": "qwen3_moe", "num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 128}

assert windows(sliding_window=9) == [0, 0, 0]
assert windows(model_type="mistral") == [4096] * 3
assert windows(model_type="mistral", sliding_window=None) == [0, 0, 0]
assert windows(model_type="qwen2", sliding_window=9, max_window_layers=1) == [0, 0, 0]
assert windows(model_type="qwen2", sliding_window=9, max_window_layers=1, use_sliding_window=True) == [0, 9, 9]
assert windows(**MOE, sliding_window=9, max_window_layers=1, use_sliding_window=True) == [9, 9, 9]
alternating = ["sliding_attention", "full_attention", "sliding_attention"]
assert windows(model_type="qwen3", sliding_window=9, use_sliding_window=True, layer_types=alternating) == [9, 0, 9]

assert values({}, "attn.attend", "head_dim") == [64, 64]
assert values({"model_type": "qwen3"}, "attn.attend", "head_dim") == [128, 128]
assert values({"head_dim": 32}, "attn.q", "n") == [128, 128]
assert values({}, "attn.attend", "kv_heads", without=["num_key_value_heads"]) == [4, 4]
assert values({"model_type": "qwen2", "num_key_value_heads": None}, "attn.attend", "kv_heads") == [4, 4]

assert values({"model_type": "qwen2"}, "attn.k", "bias") == [True, True]
assert values({"model_type": "qwen2"}, "attn.o", "bias") == [False, False]
assert values({"attention_bias": True}, "attn.o", "bias") == [True, True]
assert values({"model_type": "qwen3"}, "attn.k_norm", "groups") == [2, 2]
assert values({}, "attn.k_norm", "groups") == []

sparse = MOE | {"num_hidden_layers": 6, "decoder_sparse_step": 2, "mlp_only_layers": [3]}
assert values(sparse, "moe.experts_up", "n") == [None, 256, None, None, None, 256]
assert values(sparse, "ffn.up", "n") == [512, None, 512, 512, 512]
assert values(MOE, "moe.top_k", "normalize") == [False, False]
assert values({"model_type": "mixtral"}, "moe.top_k", "normalize") == [True, True]
assert values({"model_type": "mixtral", "num_local_experts": 4}, "moe.experts_down", "experts") == [4, 4]

assert values({"torch_dtype": "float16"}, "attn.q", "weight", without=["dtype"]) == ["f16", "f16"]
assert values({"rope_scaling": {"type": "linear", "factor": 2}}, "attn.rope", "scaling") == ["linear"] * 2

said = " ".join(decode({"sliding_window": 9, "new_gate": True}, without=["dtype"])[1])
for part in ["names no dtype", "rope_theta = 10000", "may change the structure: new_gate = true, sliding_window = 9"]:
    assert part in said, said
