# REQUIRES: oracle
# RUN: %pytest %s
"""A GGUF that the gguf package writes from a checkpoint has its parameters, and the bytes of the file's tensors."""

import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import gguf
import numpy as np
import pytest
from gguf_files import start
from harness import TINY, sizes

SMALL = TINY | {"vocab_size": 96, "intermediate_size": 256, "head_dim": 64, "pad_token_id": None}
KEYS = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "expert_count": "num_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_feed_forward_length": "moe_intermediate_size",
}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 512, "norm_topk_prob": True}
MODELS = {
    "llama": SMALL,
    "qwen2": SMALL | {"model_type": "qwen2", "tie_word_embeddings": True},
    "qwen3moe": SMALL | EXPERTS | {"model_type": "qwen3_moe"},
}


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    out = tmp_path_factory.mktemp("checkpoints")
    for name, config in MODELS.items():
        (out / name).mkdir()
        (out / name / "config.json").write_text(json.dumps(config))
    script = Path(__file__).parents[1] / "Tensors/Inputs/save_checkpoints.py"
    subprocess.run([os.environ["RLX_ORACLE"], script, out], check=True)
    return out


def load(folder):
    """The checkpoint's bf16 tensors as f32, with the experts of a layer stacked."""
    parts = defaultdict(list)
    for path in sorted(folder.glob("*.safetensors")):
        data = path.read_bytes()
        size = int.from_bytes(data[:8], "little")
        for name, entry in json.loads(data[8 : 8 + size]).items():
            if name != "__metadata__":
                bits = np.frombuffer(data[8 + size :][slice(*entry["data_offsets"])], np.uint16).astype(np.uint32) << 16
                parts[re.sub(r"experts\.\d+", "experts", name)].append(bits.view(np.float32).reshape(entry["shape"]))
    return {name: np.stack(arrays) if "experts" in name else arrays[0] for name, arrays in parts.items()}


def quantize(array, kind):
    # The package has no quantizer for K-quants, but a block of zeros is a valid one.
    if kind.name.endswith("_K"):
        return np.zeros(gguf.quant_shape_to_byte_shape(array.shape, kind), np.uint8)
    return gguf.quantize(array, kind)


@pytest.mark.parametrize("kind", ["Q4_K", "Q6_K", "Q8_0", "MXFP4"])
@pytest.mark.parametrize("architecture", MODELS)
def test_parameters_and_bytes(checkpoints, architecture, kind, tmp_path):
    config, folder, path = MODELS[architecture], checkpoints / architecture, tmp_path / "model.gguf"
    writer = start(path, architecture, {key: config[name] for key, name in KEYS.items() if name in config})
    [known] = [member for member, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture]
    names = gguf.get_tensor_name_map(known, config["num_hidden_layers"])
    for name, array in load(folder).items():
        name = names.get_name(name, try_suffixes=[".weight", ".bias"])
        own = gguf.GGMLQuantizationType[kind if array.ndim > 1 and "gate_inp" not in name else "F32"]
        writer.add_tensor(name, quantize(array, own), raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    report = sizes(path)
    assert report["parameters"] == int((folder / "parameters").read_text())
    assert report["weight_bytes"] == sum(tensor.n_bytes for tensor in gguf.GGUFReader(path).tensors)
    assert report["kv_bytes_per_token"] == sizes(folder)["kv_bytes_per_token"] and not report["provisional"]
