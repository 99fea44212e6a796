# RUN: %pytest %s
"""What each model type makes of its keys, as transformers' modelling code has it."""

import pytest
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


def test_llama_ignores_a_window():
    assert windows(sliding_window=9) == [0, 0, 0]


def test_mistral_has_a_window_unless_it_is_null():
    assert windows(model_type="mistral") == [4096] * 3
    assert windows(model_type="mistral", sliding_window=None) == [0, 0, 0]


def test_qwen2_has_a_window_in_its_later_layers_once_it_is_switched_on():
    assert windows(model_type="qwen2", sliding_window=9, max_window_layers=1) == [0, 0, 0]
    assert windows(model_type="qwen2", sliding_window=9, max_window_layers=1, use_sliding_window=True) == [0, 9, 9]


def test_qwen3_moe_has_its_window_in_every_layer():
    assert windows(**MOE, sliding_window=9, max_window_layers=1, use_sliding_window=True) == [9, 9, 9]


def test_layer_types_place_the_windows():
    alternating = ["sliding_attention", "full_attention", "sliding_attention"]
    assert windows(model_type="qwen3", sliding_window=9, use_sliding_window=True, layer_types=alternating) == [9, 0, 9]


def test_the_head_size_is_derived_unless_the_type_or_the_config_states_it():
    assert values({}, "attn.attend", "head_dim") == [64, 64]
    assert values({"model_type": "qwen3"}, "attn.attend", "head_dim") == [128, 128]
    assert values({"head_dim": 32}, "attn.q", "n") == [128, 128]


def test_absent_or_null_kv_heads_are_the_query_heads():
    assert values({}, "attn.attend", "kv_heads", without=["num_key_value_heads"]) == [4, 4]
    assert values({"model_type": "qwen2", "num_key_value_heads": None}, "attn.attend", "kv_heads") == [4, 4]


def test_qwen2_has_no_bias_on_its_output_projection():
    assert values({"model_type": "qwen2"}, "attn.k", "bias") == [True, True]
    assert values({"model_type": "qwen2"}, "attn.o", "bias") == [False, False]


def test_attention_bias_covers_the_output_projection():
    assert values({"attention_bias": True}, "attn.o", "bias") == [True, True]


def test_qwen3_normalizes_its_keys_and_llama_does_not():
    assert values({"model_type": "qwen3"}, "attn.k_norm", "groups") == [2, 2]
    assert values({}, "attn.k_norm", "groups") == []


def test_the_sparse_step_and_the_dense_layers_place_the_experts():
    sparse = MOE | {"num_hidden_layers": 6, "decoder_sparse_step": 2, "mlp_only_layers": [3]}
    assert values(sparse, "moe.experts_up", "n") == [None, 256, None, None, None, 256]
    assert values(sparse, "ffn.up", "n") == [512, None, 512, 512, 512]


def test_mixtral_normalizes_its_top_k_and_qwen3_moe_does_not():
    assert values(MOE, "moe.top_k", "normalize") == [False, False]
    assert values({"model_type": "mixtral"}, "moe.top_k", "normalize") == [True, True]


def test_mixtral_counts_local_experts():
    assert values({"model_type": "mixtral", "num_local_experts": 4}, "moe.experts_down", "experts") == [4, 4]


def test_torch_dtype_stands_for_dtype():
    assert values({"torch_dtype": "float16"}, "attn.q", "weight", without=["dtype"]) == ["f16", "f16"]


def test_type_stands_for_rope_type():
    assert values({"rope_scaling": {"type": "linear", "factor": 2}}, "attn.rope", "scaling") == ["linear"] * 2


@pytest.mark.parametrize(
    "part",
    [
        pytest.param("names no dtype", id="dtype"),
        pytest.param("rope_theta = 10000", id="rope-theta"),
        pytest.param("may change the structure: new_gate = true, sliding_window = 9", id="unread-keys"),
    ],
)
def test_assumptions_are_stated(part):
    said = " ".join(decode({"sliding_window": 9, "new_gate": True}, without=["dtype"])[1])
    assert part in said
