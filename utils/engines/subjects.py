"""The configs that an engine is asked about: every real one at hand, and variants that reach the other rules."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("RLX_SHARED_DATA", ROOT.parent / "shared/data"))
Table = dict[str, Any]


def values(kind: str, bits: int, strategy: str, **others: object) -> Table:
    """A format of compressed-tensors."""
    return {"type": kind, "num_bits": bits, "strategy": strategy, "symmetric": True, "dynamic": False} | others


def compressed(layout: str, weights: Table, inputs: Table | None = None, **others: object) -> Table:
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs}
    table = {"quant_method": "compressed-tensors", "format": f"{layout}-quantized", "config_groups": {"group_0": group}}
    return table | {"ignore": ["lm_head", "re:.*mlp.gate$"], "quantization_status": "compressed"} | others


def packed(bits: int, group: int, **others: Any) -> Table:
    strategy = {"strategy": "group", "group_size": group} if group else {}
    return compressed("pack", values("int", bits, "channel", **others) | strategy)


def gptq(bits: int = 4, group: int = 128, **others: object) -> Table:
    return {"quant_method": "gptq", "bits": bits, "group_size": group, "desc_act": False, "sym": True} | others


def awq(group: int) -> Table:
    return {"quant_method": "awq", "bits": 4, "group_size": group, "zero_point": True, "version": "gemm"}


def modelopt(algorithm: str, **others: object) -> Table:
    return {"quant_method": "modelopt", "quant_algo": algorithm, "ignore": ["lm_head", "*mlp.gate"]} | others


def quark(weight: Table, inputs: Table) -> Table:
    formats = {"weight": weight | {"is_dynamic": False}, "input_tensors": inputs}
    table = {"quant_method": "quark", "global_quant_config": formats, "exclude": ["lm_head", "*mlp.gate"]}
    export = {"kv_cache_group": [], "pack_method": "reorder", "weight_format": "real_quantized"}
    return table | {"layer_quant_config": {}, "layer_type_quant_config": {}, "export": export}


FP8: Table = {"quant_method": "fp8", "activation_scheme": "dynamic"}
FP8_TENSOR, FP8_CHANNEL = values("float", 8, "tensor"), values("float", 8, "channel")
FP8_TOKEN = values("float", 8, "token", dynamic=True)
NVFP4 = values("float", 4, "tensor_group", group_size=16)
MXFP4, MXFP8 = (values("float", bits, "group", group_size=32, scale_dtype="torch.uint8") for bits in (4, 8))
QUARK_FP8 = {"dtype": "fp8_e4m3", "qscheme": "per_tensor", "is_dynamic": False}
QUARK_MXFP4 = {"dtype": "fp4", "qscheme": "per_group", "group_size": 32, "scale_format": "e8m0", "is_dynamic": True}
FP8_CACHE = {"kv_cache_scheme": {"type": "float", "num_bits": 8, "dynamic": False}}
QUANTIZERS: dict[str, Table] = {
    "fp8": FP8,
    "fp8-static": FP8 | {"activation_scheme": "static"},
    "fp8-block": FP8 | {"weight_block_size": [128, 128]},
    "fbgemm": {"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0, "modules_to_not_convert": ["lm_head"]},
    "ct-fp8-token": compressed("float", FP8_CHANNEL, FP8_TOKEN),
    "ct-fp8-static": compressed("float", FP8_TENSOR, FP8_TENSOR),
    "ct-fp8-cache": compressed("float", FP8_TENSOR, FP8_TENSOR, kv_cache_scheme=FP8_TENSOR),
    "ct-fp8-block": compressed(
        "float",
        values("float", 8, "block", block_structure=[128, 128]),
        values("float", 8, "group", group_size=128, dynamic=True),
    ),
    "ct-fp8-a16": compressed("float", FP8_CHANNEL),
    "ct-int8": compressed("int", values("int", 8, "channel"), values("int", 8, "token", dynamic=True)),
    "ct-int8-static": compressed("int", values("int", 8, "channel"), values("int", 8, "tensor")),
    "ct-w8a16": packed(8, 128),
    "ct-w8a16-channel": packed(8, 0),
    "ct-w4a16": packed(4, 128),
    "ct-w4a16-g32": packed(4, 32),
    "ct-w4a16-channel": packed(4, 0),
    "ct-w4a16-asymmetric": packed(4, 128, symmetric=False),
    "ct-w4a16-reordered": packed(4, 128, actorder="group"),
    "ct-w4a8": compressed("pack", values("int", 4, "group", group_size=128), FP8_TOKEN),
    "ct-nvfp4": compressed("nvfp4-pack", NVFP4, NVFP4 | {"dynamic": "local"}),
    "ct-nvfp4-a16": compressed("nvfp4-pack", NVFP4),
    "ct-mxfp4": compressed("mxfp4-pack", MXFP4, MXFP4 | {"dynamic": True}),
    "ct-mxfp4-a16": compressed("mxfp4-pack", MXFP4),
    "ct-mxfp8": compressed("mxfp8", MXFP8, MXFP8 | {"dynamic": True}),
    "gptq": gptq(),
    "gptq-g32": gptq(group=32),
    "gptq-channel": gptq(group=-1),
    "gptq-int8": gptq(bits=8),
    "gptq-int3": gptq(bits=3),
    "gptq-reordered": gptq(desc_act=True),
    "gptq-asymmetric": gptq(sym=False),
    "awq": awq(128),
    "awq-g32": awq(32),
    "auto-round": gptq(quant_method="auto-round", packing_format="auto_round:auto_gptq", data_type="int"),
    "bitsandbytes": {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"},
    "modelopt-fp8": modelopt("FP8"),
    "modelopt-fp8-cache": modelopt("FP8", **FP8_CACHE),
    "modelopt-fp8-token": modelopt("FP8_PER_CHANNEL_PER_TOKEN"),
    "modelopt-fp8-block": modelopt("FP8_PB_WO"),
    "modelopt-nvfp4": modelopt("NVFP4", group_size=16),
    "modelopt-nvfp4-a16": modelopt("W4A16_NVFP4", group_size=16),
    "modelopt-mxfp8": modelopt("MXFP8"),
    "quark-fp8": quark(QUARK_FP8, QUARK_FP8),
    "quark-mxfp4": quark(QUARK_MXFP4, QUARK_MXFP4),
}


def vary() -> Iterator[tuple[str, Table]]:
    dense, experts = (
        json.loads((ROOT / f"examples/{name}/config.json").read_text()) | {"num_hidden_layers": 2}
        for name in ("llama-3.1-8b", "qwen3-30b-a3b")
    )
    for name, table in QUANTIZERS.items():
        # Its other projections are quantized too, so it also stands for a dense model.
        yield f"experts-{name}", experts | {"quantization_config": table, "moe_intermediate_size": 1024}
    for name in ("fp8-block", "ct-fp8-token", "ct-int8", "ct-w4a16", "gptq", "awq", "modelopt-nvfp4"):
        yield f"odd-{name}", dense | {"quantization_config": QUANTIZERS[name], "intermediate_size": 13696}
    for name in ("fp8-block", "ct-w4a16", "gptq", "awq", "modelopt-fp8", "modelopt-nvfp4"):
        yield f"narrow-{name}", experts | {"quantization_config": QUANTIZERS[name]}
    for name in ("fp8-block", "modelopt-fp8", "modelopt-nvfp4"):
        yield f"unnormalized-{name}", experts | {"quantization_config": QUANTIZERS[name], "norm_topk_prob": False}
    if SHARED.is_dir():
        qwen, gpt_oss, gemma = (
            json.loads((SHARED / f"configs/{name}/config.json").read_text())
            for name in ("Qwen--Qwen3.5-35B-A3B", "openai--gpt-oss-20b", "google--gemma-3-27b-it")
        )
        gates = [f"model.layers.{layer}.linear_attn.in_proj_{name}" for layer in range(40) for name in "ab"]
        blocks = QUANTIZERS["fp8-block"] | {"modules_to_not_convert": gates}
        text = qwen["text_config"] | {"architectures": ["Qwen3_5MoeForCausalLM"]}
        yield "gated-delta-fp8-block", text | {"quantization_config": blocks}
        yield "biased-experts", {key: value for key, value in gpt_oss.items() if key != "quantization_config"}
        yield "prefix-lm-head-256", gemma | {"text_config": gemma["text_config"] | {"head_dim": 256}}
    for dtype in ("float16", "float32"):
        yield f"experts-{dtype}", experts | {"dtype": dtype}
    for width in (96, 1408):
        yield f"experts-width-{width}", experts | {"moe_intermediate_size": width}
    for size in (16, 32, 72, 80, 96, 192, 256, 320, 512):
        yield f"head-{size}", dense | {"head_dim": size}
        yield f"head-{size}-fp8", dense | {"head_dim": size, "quantization_config": modelopt("FP8", **FP8_CACHE)}


def list_subjects(scratch: Path) -> dict[str, Path]:
    """Folders by name. The variants are written into `scratch`."""
    subjects: dict[str, Path] = {}
    for parent in (SHARED / "configs", SHARED / "recent", SHARED / "cases/engine", ROOT / "examples"):
        subjects |= {path.parent.name: path.parent for path in sorted(parent.glob("*/config.json"))}
    for name, config in vary():
        subjects[name] = scratch / name
        subjects[name].mkdir()
        (subjects[name] / "config.json").write_text(json.dumps(config))
    return subjects
