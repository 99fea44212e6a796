# RUN: %pytest %s
"""Each tensor that is missing, extra, or of another shape or type is reported."""

from harness import TINY, checkpoint, refusal, save_header, sizes

CONFIG = TINY | {"num_hidden_layers": 1}
SHAPES = {"self_attn.q_proj": [256, 256], "self_attn.k_proj": [128, 256], "self_attn.v_proj": [128, 256]}
SHAPES |= {"self_attn.o_proj": [256, 256], "mlp.gate_proj": [512, 256], "mlp.up_proj": [512, 256]}
SHAPES |= {"mlp.down_proj": [256, 512]}
PLAIN = {f"{name}.weight": ("BF16", [1000, 256]) for name in ("model.embed_tokens", "lm_head")}
PLAIN |= {
    f"model.{name}.weight": ("BF16", [256])
    for name in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm")
}


def tensors(store):
    stored = {
        f"model.layers.0.{name}.{part}": it for name, shape in SHAPES.items() for part, it in store(*shape).items()
    }
    return PLAIN | stored


def save(listed, config=CONFIG):
    folder = checkpoint(config)
    save_header(folder / "model.safetensors", listed)
    return folder


def warnings(folder):
    return sizes(folder)["model"]["warnings"]


good = tensors(lambda n, k: {"weight": ("BF16", [n, k])})
bad = good | {"model.layers.0.mlp.up_proj.weight": ("BF16", [256, 512]), "lm_head.weight": ("F32", [1000, 256])}
bad |= {"model.layers.0.self_attn.q_norm.weight": ("BF16", [64]), "visual.blocks.0.weight": ("BF16", [1])}
del bad["model.norm.weight"]
fp8 = CONFIG | {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
blocks = tensors(lambda n, k: {"weight": ("F8_E4M3", [n, k]), "weight_scale_inv": ("F32", [n // 128, k // 128])})


def test_the_expected_tensors_get_no_warning():
    assert warnings(save(good)) == []


def test_each_fault_gets_its_own_warning():
    assert warnings(save(bad)) == [
        "The tensor model.layers.0.mlp.up_proj.weight has shape [256, 512], but the config implies [512, 256].",
        "The tensor model.norm.weight is missing.",
        "The tensor lm_head.weight has type F32, but the config implies bf16.",
        "The tensor model.layers.0.self_attn.q_norm.weight is not in the graph.",
    ]


def test_an_index_alone_gives_the_names():
    """As in a clone without Git LFS."""
    folder = checkpoint(
        CONFIG, **{"model.safetensors.index": {"weight_map": dict.fromkeys(bad, "model-1.safetensors")}}
    )
    (folder / "model-1.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert len(warnings(folder)) == 2


def test_fp8_blocks_and_their_scales_get_no_warning():
    assert warnings(save(blocks, fp8)) == []


def test_scales_of_another_shape_get_a_warning():
    assert warnings(save(blocks | {"model.layers.0.mlp.up_proj.weight_scale_inv": ("F32", [512, 1])}, fp8)) == [
        "The tensor model.layers.0.mlp.up_proj.weight_scale_inv has shape [512, 1], "
        "but fp8/block128x128 needs 8 scales."
    ]


def test_fp8_that_the_config_does_not_declare_gets_a_warning():
    assert "has type F8_E4M3, but the config implies bf16" in warnings(save(blocks))[0]


def test_packed_awq_tensors_get_no_warning():
    awq = CONFIG | {"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 128}}
    packed = tensors(
        lambda n, k: {
            "qweight": ("I32", [k, n // 8]),
            "scales": ("F16", [k // 128, n]),
            "qzeros": ("I32", [k // 128, n // 8]),
        }
    )
    assert warnings(save(packed, awq)) == []


def test_a_truncated_header_is_refused():
    folder = save(good)
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:100])
    assert "model.safetensors" in refusal(folder) and "cut off within its header" in refusal(folder)
