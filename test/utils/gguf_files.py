"""Writes GGUF files: valid ones with the gguf package, and any other byte by byte."""

import json
import math
import struct

import gguf
import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type
from harness import ROOT, saved

LLAMA_KEYS = {
    "block_count": 2,
    "context_length": 64,
    "embedding_length": 256,
    "feed_forward_length": 512,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.layer_norm_rms_epsilon": 1e-5,
}
LLAMA_LAYER = {
    **dict.fromkeys(["attn_norm", "ffn_norm"], [256]),
    **dict.fromkeys(["attn_q", "attn_output"], [256, 256]),
    **dict.fromkeys(["attn_k", "attn_v"], [128, 256]),
    **dict.fromkeys(["ffn_gate", "ffn_up"], [512, 256]),
    "ffn_down": [256, 512],
}


def llama_tensors(kind="Q4_K", layer=LLAMA_LAYER, layers=2):
    """The type and shape of each tensor, with the outermost dimension first."""
    shapes = {"token_embd": [1000, 256], "output_norm": [256], "output": [1000, 256]}
    shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    return {f"{name}.weight": (kind if len(shape) > 1 else "F32", shape) for name, shape in shapes.items()}


def count_bytes(tensors):
    sizes = [(math.prod(shape), *GGML_QUANT_SIZES[Type[kind]]) for kind, shape in tensors.values()]
    return sum(values // block * size for values, block, size in sizes)


def count_values(tensors):
    return sum(math.prod(shape) for _, shape in tensors.values())


def start(path, architecture, keys, whole_keys=None, **options):
    """A writer with its metadata. The architecture's name goes before each of `keys`."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    for key, value in ({f"{architecture}.{key}": value for key, value in keys.items()} | (whole_keys or {})).items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)
    return writer


def header(keys=LLAMA_KEYS, tensors=None, architecture="llama", path=None, **options):
    """A file that ends after its header; of a split model, the first."""
    path = path or saved("", "model.gguf")
    path.unlink(missing_ok=True)
    writer = start(path, architecture, keys, **options)
    for name, (kind, shape) in (llama_tensors() if tensors is None else tensors).items():
        writer.add_tensor_info(name, shape, np.dtype(np.float32), count_bytes({name: (kind, shape)}), Type[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    return writer.format_shard_names(path)[0]


def read_converted():
    """What convert_hf_to_gguf.py of llama.cpp (with ggml 1.0) wrote for small checkpoints of transformers 5.17.

    Each line has the `config`, the `parameters` that transformers counts in its decoder, and the `keys` and `tensors`
    of the header. A tensor is its name, type and shape, and then the layers that have it."""
    models = {}
    for line in (ROOT / "test/Import/Gguf/Inputs/converted.jsonl").read_text().splitlines():
        model, tensors = json.loads(line), {}
        for name, kind, shape, *layers in map(str.split, model["tensors"]):
            names = [f"blk.{layer}.{name}" for layer in layers] or [name]
            tensors |= dict.fromkeys(names, (kind, list(map(int, shape.split("x")))))
        models[model["name"]] = model | {"tensors": tensors}
    return models


def string(text):
    text = text.encode() if isinstance(text, str) else text
    return struct.pack("<Q", len(text)) + text


def raw_key(name, kind, value):
    return string(name) + struct.pack("<I", kind) + value


def raw_tensor(name, kind=0, shape=(32,), offset=0):
    return string(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *reversed(shape), kind, offset)


def raw(keys=(), tensors=()):
    """The tiny Llama's header, with further keys and tensors as bytes."""
    data = header().read_bytes()
    own_tensors, own_keys = struct.unpack("<QQ", data[8:24])
    counts = struct.pack("<QQ", own_tensors + len(tensors), own_keys + len(keys))
    return data[:8] + counts + b"".join(keys) + data[24:] + b"".join(tensors)
