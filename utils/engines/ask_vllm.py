"""Asks vLLM which kernels it chooses. Its own code builds the model on PyTorch's meta device, with default arguments.

The kinds of answer are `attention` (the back end, with FlashAttention's version), `linear` (the kernel's class, for
quantized layers only), `experts` (the back end) and `page_tokens`.
"""

import importlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

from asking import Answer, serve
from mock_gpu import GPUS, Absent, Gpu, answering, isolate, mock_torch, watch_imports

SERVING = """cv2 depyf ijson llguidance meteorjson model_hosting_container_standards numba oss_harmony
    setproctitle tilelang xgrammar vllm._C vllm._C_stable_libtorch vllm._moe_C vllm._moe_C_stable_libtorch"""
CUDA = """cuda cutlass deep_gemm flashinfer humming.ops quack tokenspeed_mla vllm._deepselect_C vllm._flashkda_C
    vllm._flashmla_C vllm._flashmla_extension_C vllm.third_party.flashmla vllm.vllm_flash_attn._vllm_fa2_C
    vllm.vllm_flash_attn._vllm_fa3_C vllm.vllm_flash_attn.cute vllm.vllm_flash_attn.layers"""
ROCM = "aiter flash_attn vllm._rocm_C"
NOT_ON_ROCM = "humming vllm.vllm_flash_attn vllm.model_executor.layers.minimax_rms_norm.lamport_workspace"
# What selection asks of the compiled extension, with the compute capabilities for which a CUDA 13 build says yes.
EXTENSION = {
    "cutlass_scaled_mm_supports_fp8": range(89, 130),
    "cutlass_scaled_mm_supports_block_fp8": range(90, 130),
    "cutlass_group_gemm_supported": range(90, 120),
    "cutlass_scaled_mm_supports_fp4": range(100, 130),
    "mxfp4_experts_quant_supported": range(100, 130),
}
# Imported once, and not once for each config.
COMMON = """engine.arg_utils model_executor.model_loader.utils model_executor.models.transformers
    model_executor.models.deepseek_v2 model_executor.models.qwen3_5"""
# Vision and audio towers are built, but not reported.
TOWER = re.compile(r"vision|visual|audio|projector")


def mock_platform(gpu: Gpu) -> None:
    import torch
    import vllm.platforms
    from vllm.platforms.interface import DeviceCapability

    torch.ops._C, torch.ops._moe_C = Absent("_C"), Absent("_moe_C")
    for name, capabilities in EXTENSION.items():
        setattr(torch.ops._C, name, (range(0) if gpu.is_amd else capabilities).__contains__)
    if gpu.is_amd:
        platform = importlib.import_module("vllm.platforms.rocm").RocmPlatform
    else:
        platform = importlib.import_module("vllm.platforms.cuda").NonNvmlCudaPlatform
    for name, value in {
        "get_device_capability": DeviceCapability(gpu.major, gpu.minor),
        "get_device_name": gpu.name,
        "get_device_total_memory": gpu.gib << 30,
        "device_count": 1024,
        "is_pin_memory_available": False,
    }.items():
        setattr(platform, name, classmethod(answering(value)))
    vllm.platforms._current_platform = platform()


def mock_kernels(gpu: Gpu) -> None:
    import vllm.triton_utils
    import vllm.utils.flashinfer

    assert vllm.triton_utils.HAS_TRITON, "triton is not installed"
    # vLLM finds these two by reading signatures, which stand-ins lack. The FlashInfer that it pins has both.
    vllm.utils.flashinfer.has_flashinfer_sm90_nope_mla = answering(not gpu.is_amd)
    vllm.utils.flashinfer.has_flashinfer_prims_ts_sparse_mla = answering(not gpu.is_amd)
    if not gpu.is_amd:
        import humming.device
        import vllm.v1.attention.backends.flashinfer as flashinfer

        # Humming's own Python code says which formats it takes.
        humming.device.current_device._value = SimpleNamespace(sm_version=gpu.major * 10 + gpu.minor, is_ppu=False)
        flashinfer._get_multi_ctas_kv_counter_buffer = answering(None)


def mock_ranks(tp: int) -> None:
    import vllm.distributed.parallel_state as state

    for names, size in (("_WORLD _TP _EP _ETP", tp), ("_PP _DP _DCP _PCP _EPLB", 1)):
        group = MagicMock(world_size=size, ranks=list(range(size)), rank=0, rank_in_group=0, local_rank=0)
        group.is_first_rank = group.is_last_rank = True
        group.device_group.size.return_value = size
        group.device_group.rank.return_value = 0
        for name in names.split():
            setattr(state, name, group)


def set_up(device: str, scratch: str) -> Path:
    gpu = GPUS[device]
    isolate(scratch)
    os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1", VLLM_CACHE_ROOT=scratch)
    # Otherwise vLLM asks a server whether TensorRT-LLM's kernels can be had.
    os.environ.update(VLLM_HAS_FLASHINFER_CUBIN="1")
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "CRITICAL")
    watch_imports("vllm.", "humming")
    if gpu.is_amd:
        # vLLM's build for ROCm lacks these too.
        sys.modules.update(dict.fromkeys(NOT_ON_ROCM.split()))  # type: ignore[arg-type]
    mock_torch(gpu, f"{SERVING} {ROCM if gpu.is_amd else CUDA}".split())
    mock_platform(gpu)
    mock_ranks(1)
    mock_kernels(gpu)

    import torch
    import vllm.model_executor.models.registry as registry
    from vllm.v1.worker.workspace import init_workspace_manager

    # A new interpreter would lack the mock.
    registry._run_in_subprocess = lambda function: function()
    init_workspace_manager(torch.device("meta"))
    symmetric: Any = importlib.import_module("torch.distributed._symmetric_memory")
    symmetric.empty = lambda *shape, dtype, **_: torch.empty(*shape, dtype=dtype, device="meta")
    symmetric.rendezvous = MagicMock()
    for name in COMMON.split():
        importlib.import_module(f"vllm.{name}")
    return Path(registry.__file__).parents[2]


def move_to_meta(_: object, function: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
    """Calls a function of PyTorch with the meta device in place of the GPU."""

    def on_meta(value: object) -> object:
        return "meta" if type(value).__name__ in ("str", "device") and str(value).startswith("cuda") else value

    name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
    if "device" in kwargs:
        kwargs["device"] = "meta" if isinstance(kwargs["device"], int) else on_meta(kwargs["device"])
    if name == "to":
        args = tuple(map(on_meta, args))
    # No choice depends on the values that a layer reads back as it is built.
    if name in ("item", "tolist", "cpu") and args[0].is_meta:
        return {"item": 1.0, "tolist": [1.0] * args[0].numel(), "cpu": args[0]}[name]
    return function(*args, **kwargs)


def list_choices(layer: Any) -> Iterator[tuple[str, str]]:
    from vllm.model_executor.kernels.linear import LinearKernel
    from vllm.model_executor.layers.fused_moe import FusedMoEMethodBase
    from vllm.model_executor.layers.linear import LinearMethodBase, UnquantizedLinearMethod

    if hasattr(layer, "attn_backend") and hasattr(layer, "impl"):
        name = layer.attn_backend.get_name()
        yield "attention", name + str(layer.impl.vllm_flash_attn_version or "") if name == "FLASH_ATTN" else name
        return
    method = getattr(layer, "quant_method", None)
    owners = (method, getattr(method, "old_quant_method", None), getattr(layer, "scheme", None))
    fields = [field for owner in owners for field in getattr(owner, "__dict__", {}).items()]
    if isinstance(method, FusedMoEMethodBase):
        kind = "experts"
        names = [getattr(value, "name", value) for key, value in fields if key.endswith("backend") and value]
    elif isinstance(method, LinearMethodBase) and not isinstance(method, UnquantizedLinearMethod):
        kind = "linear"
        names = [type(value).__name__ for _, value in fields if isinstance(value, LinearKernel)]
    else:
        return
    # A method that calls its one kernel itself has only its own name to give.
    yield from ((kind, name) for name in names or [type(method).__name__])


def ask(folder: Path, tp: int) -> Answer:
    import torch
    from vllm.config import set_current_vllm_config
    from vllm.engine.arg_utils import EngineArgs
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.platforms import current_platform
    from vllm.utils.torch_utils import set_default_torch_dtype

    mock_ranks(tp)
    arguments = EngineArgs(model=str(folder), tensor_parallel_size=tp, skip_tokenizer_init=True, load_format="dummy")
    config = arguments.create_engine_config()
    config.compilation_config.mode = 0
    gpu_is_meta = type("GpuIsMeta", (torch.overrides.TorchFunctionMode,), {"__torch_function__": move_to_meta})()
    with set_default_torch_dtype(config.model_config.dtype), torch.device("meta"), gpu_is_meta:
        with set_current_vllm_config(config):
            model = initialize_model(config)
        current_platform.update_block_size_for_backend(config)
    layers = [layer for path, layer in model.named_modules() if not TOWER.search(path)]
    return {("page_tokens", str(config.cache_config.block_size))}.union(*map(list_choices, layers))


def list_registered() -> dict[str, list[str]]:
    """The classes that vLLM registers, and the model types to which transformers gives one of them."""
    from transformers.models.auto import modeling_auto as auto
    from vllm.model_executor.models.registry import ModelRegistry

    classes = set(ModelRegistry.get_supported_archs())
    tables = (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES)
    types = {kind for table in tables for kind, name in table.items() if name in classes}
    generators = [name for name in classes if not re.search("Classification$|Embedding|Eagle|MTP|Draft", name)]
    return {"class": sorted(generators), "wrapper_type": sorted(types)}


if __name__ == "__main__":
    if sys.argv[1] == "registry":
        with tempfile.TemporaryDirectory() as folder:
            set_up("h100-sxm", folder)
            print(json.dumps(list_registered()), flush=True)
        os._exit(0)
    serve(set_up, ask)
