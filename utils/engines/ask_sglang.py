"""Asks SGLang about a model. Its own code resolves the server's default arguments, and checks the quantizer.

The kinds of answer are `attention` (the back end for decode) and `page_tokens`. No layer is built, so a size that
does not shard, or a format that only one kind of layer lacks, is not seen.
"""

import importlib
import json
import os
from pathlib import Path
from typing import Any

from asking import Answer, serve
from mock_gpu import GPUS, answering, doubts, isolate, mock_torch, watch_imports

SERVING = "gguf sgl_kernel xgrammar"
CUDA = "cuda cutlass deep_gemm flashinfer"
ROCM = "aiter"
# Imported once, and not once for each config.
COMMON = "server_args arg_groups.pipeline configs.model_config model_loader.loader"


def set_up(device: str, scratch: str) -> Path:
    gpu = GPUS[device]
    isolate(scratch)
    os.environ.update(HOME=scratch, XDG_CACHE_HOME=scratch)
    # It looks for the real `cuda` package.
    importlib.import_module("tvm_ffi")
    watch_imports("sglang.")
    mock_torch(gpu, f"{SERVING} {ROCM if gpu.is_amd else CUDA}".split())

    import torch

    torch.cuda.is_available, torch.cuda.device_count = answering(True), answering(8)
    if gpu.is_amd:
        torch.version.hip = "7.0.0"

    import sglang.srt.utils.device as queries

    queries.get_nvgpu_memory_capacity = queries.get_amdgpu_memory_capacity = answering(gpu.gib << 10)
    for name in COMMON.split():
        importlib.import_module(f"sglang.srt.{name}")
    for hook in sorted((Path(queries.__file__).parents[1] / "arg_groups").glob("*_hook.py")):
        importlib.import_module(f"sglang.srt.arg_groups.{hook.stem}")
    return Path(queries.__file__).parents[2]


def name_class(folder: Path) -> dict[str, list[str]]:
    """SGLang needs `architectures`. A config without it gets the class that transformers has for its type."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as CLASSES

    config = json.loads((folder / "config.json").read_text())
    name = CLASSES.get(config.get("model_type"))
    return {"architectures": [name]} if name and not config.get("architectures") else {}


def resolve(folder: Path, tp: int) -> Any:
    from sglang.srt.arg_groups.model_override_base import resolving_view
    from sglang.srt.server_args import ServerArgs

    arguments = ServerArgs(
        model_path=str(folder),
        json_model_override_args=json.dumps(name_class(folder)),
        device="cuda",
        tp_size=tp,
        skip_tokenizer_init=True,
        load_format="dummy",
    )
    arguments.resolve_once()
    return resolving_view(arguments)


def check_quantizer(model: Any) -> None:
    """The loader's first step, which raises if the format does not suit the GPU or the model's dtype."""
    from sglang.srt.configs.load_config import LoadConfig
    from sglang.srt.model_loader import loader

    # The model's class only supplies names of weights here, and is slow to import.
    loader.get_model_architecture = answering((object, ""))
    loader._get_quantization_config(model, LoadConfig())


def ask(folder: Path, tp: int) -> Answer:
    from sglang.srt.arg_groups.model_override_base import model_config_of

    try:
        view = resolve(folder, tp)
        model = model_config_of(view)
        check_quantizer(model)
    except FileNotFoundError as error:
        doubts.add(f"The real checkpoint may have this file: {error}")
        raise
    # A pure state-space model is given a back end too, which no layer calls.
    if model.attention_arch.name != "SSM":
        yield "attention", view.decode_attention_backend or view.attention_backend
    yield "page_tokens", str(view.page_size)


if __name__ == "__main__":
    serve(set_up, ask)
