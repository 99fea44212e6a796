"""Asks mlx-lm whether it loads a model. Its own loader runs on the CPU, on lazy arrays that are never evaluated.

The one kind of answer is `loads`. A config alone does not show whether quantized weights load, so the loader also gets
one projection and one layer's experts, named and shaped as the quantizer stores them.
"""

import os
import re
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from asking import Answer, serve

Table = dict[str, Any]
# By name, the shape and type of each tensor.
Layout = dict[str, tuple[list[int], str]]
# By name, the output and input features of each projection.
Projections = dict[str, tuple[int, int]]
# What RLX's own abridged configs leave out, and mlx-lm requires. None of it decides whether a model loads.
ABRIDGED: Table = {
    "decoder_sparse_step": 1,
    "intermediate_size": 1024,
    "max_position_embeddings": 4096,
    "mlp_only_layers": [],
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e4,
}


def set_up(device: str, scratch: str) -> Path:
    os.environ["HF_HUB_OFFLINE"] = "1"
    import mlx_lm

    return Path(mlx_lm.__file__).parent


def lay_out(table: Table, n: int, k: int) -> Layout:
    """The tensors of a projection. Empty for a quantizer whose layout depends on the model."""
    method, algorithm = table.get("quant_method"), table.get("format")
    fp8, nibbles, scalar = ([n, k], "uint8"), ([n, k // 2], "uint8"), ([1], "float32")
    if method == "fp8" and "weight_block_size" in table:
        rows, columns = table["weight_block_size"] or (n, k)
        return {"weight": fp8, "weight_scale_inv": ([-(-n // rows), -(-k // columns)], "float32")}
    if method in ("fp8", "fbgemm_fp8", "quark"):
        return {"weight": fp8, "weight_scale": scalar}
    if method in ("awq", "gptq", "auto-round"):
        groups = max(k // table["group_size"], 1)
        common = {"qzeros": ([groups, n // 8], "int32"), "scales": ([groups, n], "float16")}
        common |= {"g_idx": ([k], "int32")} if method == "gptq" else {}
        return common | {"qweight": ([k, n // 8] if method == "awq" else [k // 8, n], "int32")}
    if method == "bitsandbytes":
        return {"weight": ([n * k // 2, 1], "uint8"), "weight.absmax": ([n * k // 64], "float32")}
    if method == "modelopt":
        return {"weight": nibbles, "weight_scale": ([n, k // 16], "uint8"), "weight_scale_2": scalar}
    if algorithm == "nvfp4-pack-quantized":
        return {"weight_packed": nibbles, "weight_scale": ([n, k // 16], "uint8"), "weight_global_scale": scalar}
    if algorithm == "pack-quantized":
        weights = next(iter(table["config_groups"].values()))["weights"]
        return {
            "weight_packed": ([n, k * weights["num_bits"] // 32], "int32"),
            "weight_scale": ([n, k // (weights.get("group_size") or k)], "bfloat16"),
            "weight_shape": ([2], "int32"),
        }
    if algorithm == "mxfp4-pack-quantized":
        return {"weight_packed": nibbles, "weight_scale": ([n, k // 32], "uint8")}
    return {}


def list_samples(model: Any) -> Iterator[list[Projections]]:
    """The first output projection of attention, and the first experts, each under the names that it may have."""
    from mlx.utils import tree_flatten

    shapes = {name: array.shape for name, array in tree_flatten(model.parameters())}
    if name := next((name for name in shapes if name.endswith(".o_proj.weight")), None):
        yield [{name.removesuffix(".weight"): shapes[name]}]
    experts = [match for name in shapes if (match := re.fullmatch(r"(.*)\.switch_mlp\.(\w+)\.weight", name))]
    if first := [(match[1], match[2], shapes[match[0]]) for match in experts if match[1] == experts[0][1]]:
        yield [
            {
                f"{block}.experts.{index}.{names.get(part, part)}": (n, k)
                for block, part, (count, n, k) in first
                for index in range(count)
            }
            for names in ({}, {"gate_proj": "w1", "down_proj": "w2", "up_proj": "w3"})
        ]


def takes(folder: Path, tensors: Layout, config: Table) -> bool:
    """Whether these tensors become parameters of the model, as a strict load requires."""
    import mlx.core as mx
    from mlx.nn import Module
    from mlx.utils import tree_flatten
    from mlx_lm.utils import load_model

    arrays = {name: mx.zeros(shape, getattr(mx, dtype)) for name, (shape, dtype) in tensors.items()}
    with tempfile.TemporaryDirectory() as scratch:
        for path in folder.glob("*config.json"):
            (Path(scratch) / path.name).symlink_to(path)
        (Path(scratch) / "model.safetensors").touch()
        with patch.object(mx, "load", return_value=arrays), patch.object(Module, "load_weights") as load_weights:
            model, _ = load_model(Path(scratch), lazy=True, model_config=dict(config))
    shapes = {name: array.shape for name, array in tree_flatten(model.parameters())}
    given = load_weights.call_args.args[0]
    return bool(given) and all(shapes.get(name) == array.shape for name, array in given)


def takes_weights(folder: Path, config: Table, model: Any) -> bool:
    table = config.get("quantization_config") or config.get("text_config", {}).get("quantization_config") or {}
    if "quantization" in config or not lay_out(table, 256, 256):
        return True
    ignored = [pattern.removeprefix("re:") for pattern in table.get("ignore", ()) if pattern.startswith("re:")]

    def try_names(sample: Projections) -> bool | None:
        plain = {f"{name}.weight": (list(shape), "bfloat16") for name, shape in sample.items()}
        # Unless they load unquantized, these are not the checkpoint's names.
        if not takes(folder, plain, config | {"quantization_config": None}):
            return None
        layouts = {name: lay_out(table, *shape) for name, shape in sample.items()}
        return takes(folder, {f"{name}.{part}": own[part] for name, own in layouts.items() for part in own}, config)

    answers = [
        next((answer for answer in map(try_names, samples) if answer is not None), None)
        for samples in list_samples(model)
        if not any(re.match(pattern, next(iter(samples[0]))) for pattern in ignored)
    ]
    if False not in answers and (None in answers or not answers):
        raise LookupError("The names of this model's tensors are not known.")
    return all(answers)


def ask(folder: Path, tp: int) -> Answer:
    from mlx_lm import utils

    def get_classes(config: Table) -> tuple[type, type]:
        """Some models' conversions fail if they get no tensors."""
        model, arguments = utils._get_classes(config)
        return type("Model", (model,), {"sanitize": lambda self, weights: weights}), arguments

    config = utils.load_config(folder)
    config = config if "architectures" in config else ABRIDGED | config
    try:
        model, _ = utils.load_model(folder, True, False, model_config=dict(config), get_model_classes=get_classes)
        return [("loads", "yes") if takes_weights(folder, config, model) else ("refused", "tensors")]
    except (KeyError, ValueError) as error:
        # With no mock at work, every error of the loader itself is a refusal.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if frame.filename != utils.__file__:
            raise
        traceback.print_exc(limit=-1, chain=False)
        return [("refused", f"mlx_lm/utils.py:{frame.lineno}")]


if __name__ == "__main__":
    serve(set_up, ask)
