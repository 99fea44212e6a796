"""Have quantization libraries pack a small model, and save it with their own logits.

Usage: pack_checkpoints.py FOLDER CASE...
"""

# ruff: noqa: E402
import copy
import gc
import json
import os
import sys
import tempfile
import warnings
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from unittest.mock import MagicMock, patch

# `./dev` keeps these libraries apart, since transformers would import them in every other test.
sys.path.append(str(Path(sys.prefix) / "quantizers"))
os.environ["TORCHDYNAMO_DISABLE"] = "1"
warnings.simplefilter("ignore")

import torch
import transformers
from safetensors.torch import save_file

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)
torch.set_num_threads(1)
# The libraries collect garbage at every step, which would take most of the time.
gc.collect = lambda *_: 0
gc.disable()


class Unused:
    """Stands in for the large packages that the libraries import, but do not use for packing."""

    NAMES = ("datasets", "evaluate", "onnx", "onnxscript", "onnxslim", "pandas", "plotly", "pulp", "requests")

    def find_spec(self, name, path, target=None):
        return ModuleSpec(name, self, is_package=True) if name.split(".")[0] in self.NAMES else None

    def create_module(self, spec):
        return MagicMock(__spec__=spec, __path__=[], __version__="99.0")

    def exec_module(self, module):
        pass


TOKENS = torch.randint(64, (1, 12), generator=torch.Generator().manual_seed(0))
SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
CASES = {}

# PyTorch and transformers look for optional packages as they load, and must not find these.
transformers.LlamaForCausalLM, transformers.DeepseekV3ForCausalLM  # noqa: B018
sys.meta_path.append(Unused())


def create(model_type="llama", **more):
    """Channels differ in size, so that no scale is near 1 or equal to its neighbour."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, num_hidden_layers=1, vocab_size=64, **SIZES | more)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32, attn_implementation="eager")
    model.config.architectures = [type(model).__name__]
    for weight in model.parameters():
        spread = torch.randn(weight.shape[-1]).mul(0.5).exp()
        weight.copy_(spread if weight.ndim == 1 else torch.randn(weight.shape) * spread / weight.shape[-1] ** 0.5)
    return model.eval()


def create_moe():
    """Each token takes every expert, so that rounding cannot change the routing."""
    return create("qwen3_moe", num_experts=2, num_experts_per_tok=2, moe_intermediate_size=128)


def run(model):
    return model(TOKENS).logits[0].float()


def load(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", device_map="cpu", **options
    )


def cases(prefix, **rows):
    """Registers a packer once for each row of its arguments. It saves a checkpoint, and returns the logits."""

    def register(packer):
        for name, arguments in rows.items():
            CASES[f"{prefix}-{name.replace('_', '-')}"] = (packer, arguments)

    return register


def integers(bits, **more):
    return {"type": "int", "num_bits": bits} | more


def groups(size):
    return {"strategy": "group", "group_size": size}


FP8 = {"type": "float", "num_bits": 8}
MX = groups(32) | {"type": "float", "scale_dtype": torch.uint8, "zp_dtype": torch.uint8}
NVFP4 = {"type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16}
NVFP4 |= {"scale_dtype": torch.float8_e4m3fn, "zp_dtype": torch.float8_e4m3fn}
LAYER = "model.layers.0"
# Running a checkpoint takes a second, so one gives each of these another format.
PROJECTIONS = [f"{LAYER}.self_attn.{x}_proj" for x in "qkvo"] + [
    f"{LAYER}.mlp.{x}_proj" for x in ("gate", "up", "down")
]


@cases(
    "ct",
    formats={
        "each": [
            integers(4, symmetric=False, **groups(32)),
            integers(3, **groups(32)),
            integers(8, strategy="channel"),
            FP8 | groups(32),
            *(MX | {"num_bits": bits} for bits in (4, 6, 8)),
        ]
    },
    parent={"weights": integers(4, **groups(32)), "ignore": [f"{LAYER}.self_attn", "re:.*up_proj"]},
    int8_static={"weights": integers(8, strategy="channel", symmetric=False), "input_activations": integers(8)},
    int8_shifted={"weights": integers(8, strategy="channel"), "input_activations": integers(8, symmetric=False)},
    fp8_block={
        "weights": FP8 | {"strategy": "block", "block_structure": [32, 64]},
        "input_activations": FP8 | groups(64) | {"dynamic": True},
    },
    nvfp4={"weights": NVFP4, "input_activations": NVFP4 | {"dynamic": "local"}},
    kv_int8={"weights": FP8, "cache": integers(8)},
    kv_heads={"weights": FP8, "cache": FP8 | {"strategy": "attn_head"}},
)
def pack_compressed_tensors(folder, ignore=("lm_head",), cache=None, each=(), **scheme):
    """The library leaves observers to llm-compressor, so the extremes are found here."""
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    def calibrate(module, name, arguments, tensor):
        whole = None
        if arguments.strategy == "tensor_group":
            whole = generate_gparam(tensor.min(), tensor.max())
            getattr(module, f"{name}_global_scale").copy_(whole)
        if arguments.dynamic:
            return
        scale = getattr(module, f"{name}_scale")
        rows, columns = (scale.shape[0], scale.shape[-1])
        tiles = tensor.reshape(rows, -1, columns, tensor.shape[-1] // columns)
        found = calculate_qparams(tiles.amin((1, 3)), tiles.amax((1, 3)), arguments, whole)
        scale.copy_(found[0].reshape(scale.shape))
        if not arguments.symmetric:
            getattr(module, f"{name}_zero_point").copy_(found[1].reshape(scale.shape))

    model, inputs = create(), {}
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda module, given: inputs.update({module: given[0]}))
    cached = model(TOKENS).past_key_values.layers[0]
    schemes = {name: {"targets": [name], "weights": weights} for name, weights in zip(PROJECTIONS, each, strict=False)}
    schemes = schemes or {"all": {"targets": ["Linear"]} | scheme}
    apply_quantization_config(model, QuantizationConfig(config_groups=schemes, ignore=ignore, kv_cache_scheme=cache))
    for module in model.modules():
        own = getattr(module, "quantization_scheme", None)
        if own and not own.weights:
            calibrate(module, "k", own.input_activations, cached.keys[0])
            calibrate(module, "v", own.input_activations, cached.values[0])
        elif own:
            calibrate(module, "weight", own.weights, module.weight)
            if own.input_activations:
                calibrate(module, "input", own.input_activations, inputs[module][0])
    logits = run(model)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    # The library writes out every name, so put back the entries that it was given.
    compressor.quantization_config.ignore = list(ignore)
    compressor.update_config(folder)
    return logits


def round_to_fp8(inputs, size, choose_scale):
    tiles = inputs.unflatten(-1, (-1, size))
    scale = choose_scale(tiles.abs().amax(-1, keepdim=True))
    return ((tiles / scale).clamp(-448, 448).to(torch.float8_e4m3fn).float() * scale).flatten(-2)


def round_blocks(inputs, size, largest, _, bits, scale_bits, *__):
    """ModelOpt simulates these formats only on a GPU, but packs and unpacks them on a CPU."""
    from modelopt.torch.quantization.qtensor import MXFP4QTensor, MXFP8QTensor, NVFP4QTensor

    options = {"block_sizes": {-1: size}, "dtype": inputs.dtype}
    if tuple(scale_bits) == (4, 3):
        packed, scale, whole = NVFP4QTensor.quantize(inputs, size, weights_scaling_factor_2=largest / (6 * 448))
        return packed.dequantize(scale=scale, double_scale=whole, **options)
    packed, scale = MXFP4QTensor.quantize(inputs, size) if tuple(bits) == (2, 1) else MXFP8QTensor.quantize(inputs)
    return packed.dequantize(scale=scale, **options)


@cases(
    "modelopt",
    fp8_kv={"presets": ["FP8_DEFAULT_CFG", "FP8_KV_CFG"]},
    fp8_channel={"presets": ["FP8_PER_CHANNEL_PER_TOKEN_CFG"]},
    fp8_block={"presets": ["FP8_2D_BLOCKWISE_WEIGHT_ONLY_CFG"], "inputs": (128, lambda most: most / 448)},
    w8a16={"presets": ["INT8_WEIGHT_ONLY_CFG"]},
    smoothquant={"presets": ["INT8_SMOOTHQUANT_CFG"]},
    awq={"presets": ["INT4_AWQ_CFG"]},
    w4a8_awq={"presets": ["W4A8_AWQ_BETA_CFG"]},
    nvfp4_awq={"presets": ["NVFP4_AWQ_LITE_CFG"]},
    nvfp4_experts={"presets": ["NVFP4_EXPERTS_ONLY_CFG"], "experts": True},
    mxfp4={"presets": ["MXFP4_MLP_WEIGHT_ONLY_CFG"]},
    mxfp8={"presets": ["MXFP8_DEFAULT_CFG"], "inputs": (32, lambda most: (most.log2().floor() - 8).exp2())},
)
def pack_modelopt(folder, presets, experts=False, inputs=None):
    """`inputs` replaces its rounding of activations, where vLLM or the MX specification has another."""
    import modelopt.torch.quantization as mtq
    from modelopt.torch.export import unified_export_hf
    from modelopt.torch.quantization.nn.modules import tensor_quantizer

    tensor_quantizer.dynamic_block_quant = round_blocks
    config = copy.deepcopy(getattr(mtq, presets[0]))
    for preset in presets[1:]:
        config["quant_cfg"] += getattr(mtq, preset)["quant_cfg"]
    model = mtq.quantize(create_moe() if experts else create(), config, run)
    # Exporting starts with this, which gives projections of one input the same scales.
    unified_export_hf.requantize_resmooth_fused_llm_layers(model)
    if inputs:
        for name, module in model.named_modules():
            if name.endswith("proj.input_quantizer"):
                module.register_forward_hook(lambda _, given, __: round_to_fp8(given[0], *inputs))
    logits = run(model)
    with patch.object(unified_export_hf, "requantize_resmooth_fused_llm_layers"):
        unified_export_hf.export_hf_checkpoint(model, export_dir=folder)
    return logits


def round_to_minifloat(inputs, exponent_bits, mantissa_bits, largest, _):
    exponent = inputs.abs().log2().floor().clamp(min=2 - 2 ** (exponent_bits - 1))
    step = (exponent - mantissa_bits).exp2()
    return ((inputs / step).round() * step).clamp(-largest, largest)


# Quark would take a minute to compile its kernels, of which a CPU needs only this one.
sys.modules["quark.torch.kernel.hw_emulation.extensions"] = SimpleNamespace(
    kernel_ext=SimpleNamespace(fake_quantize_to_low_precision_fp=round_to_minifloat)
)


@cases(
    "quark",
    formats={
        "scheme": "int4_wo_32",
        "layer_config": {
            "*k_proj": "int4_wo_per_channel",
            "*v_proj": "uint4_wo_32",
            "*o_proj": "uint4_wo_per_channel",
            "*gate_proj": "mxfp4",
            "*up_proj": "mxfp6_e2m3",
            PROJECTIONS[-1]: "mxfp6_e3m2",
        },
    },
    fp8_kv={"scheme": "fp8", "kv_cache_scheme": "fp8"},
    fp8_channel={"scheme": "ptpc_fp8"},
    int8={"scheme": "int8"},
    int4_ordered={"scheme": "int4_wo_32", "pack_method": "order", "exclude_layers": ["lm_head", "*.mlp.up*"]},
    nvfp4={"scheme": "nvfp4"},
)
def pack_quark(folder, pack_method="reorder", **options):
    # On import, it would search all of transformers for kinds of experts.
    with patch.object(Path, "rglob", return_value=[]):
        from quark.torch import LLMTemplate, ModelQuantizer, export_safetensors

    config = copy.deepcopy(LLMTemplate.get("llama").get_config(**options))
    for pattern in options.get("layer_config", {}):
        config.layer_quant_config[pattern].input_tensors = None
    # As in engines, which cache keys after RoPE.
    config.kv_cache_post_rope = True
    quantizer = ModelQuantizer(config)
    model = quantizer.quantize_model(create(), torch.utils.data.DataLoader(TOKENS))
    logits = run(model)
    export_safetensors(quantizer.freeze(model), folder, pack_method=pack_method)
    return logits


@cases(
    "autoround",
    int2_asymmetric={"bits": 2, "sym": False},
    mixed={"layer_config": {"self_attn": {"bits": 8}, f"{LAYER}.mlp.up_proj": {"bits": 16}}},
    as_gptq={"format": "auto_gptq", "sym": False},
    as_awq={"format": "auto_awq", "sym": False},
    mxfp4={"scheme": "MXFP4", "act_bits": 16},
)
def pack_auto_round(folder, format="auto_round", **options):
    from auto_round import AutoRound

    settings = {"scheme": "W4A16", "group_size": 32, "iters": 0, "disable_opt_rtn": True, "amp": False} | options
    # Some exports are in f16.
    model = create()
    for weight in model.parameters():
        weight.copy_(weight.half())
    quantizer = AutoRound(model, tokenizer=MagicMock(), device_map="cpu", **settings)
    model, _ = quantizer.quantize()
    logits = run(model.float())
    quantizer.save_quantized(str(folder), format=format)
    return logits


def pack_by_transformers(folder, config, model):
    with tempfile.TemporaryDirectory() as plain:
        model.save_pretrained(plain)
        model = load(plain, quantization_config=config)
    model.save_pretrained(folder)
    return run(model)


@cases(
    "torchao",
    fp8={"config": "Float8WeightOnlyConfig()", "modules_to_not_convert": [f"{LAYER}.mlp.up", "o_proj.weight"]},
    by_name={
        "config": f"""FqnToConfig({{
            're:.*mlp.*': Int8WeightOnlyConfig(granularity=PerGroup(32)),
            '{PROJECTIONS[0]}': IntxWeightOnlyConfig(torch.int4, PerGroup(32), MappingType.ASYMMETRIC),
            '_default': Float8WeightOnlyConfig(),
        }})"""
    },
    experts={"config": "Int8WeightOnlyConfig()", "experts": True},
)
def pack_torchao(folder, config, experts=False, **options):
    import torchao.quantization

    config = eval(config, vars(torchao.quantization) | {"torch": torch})
    model = create_moe() if experts else create()
    return pack_by_transformers(folder, transformers.TorchAoConfig(config, **options), model)


@cases(
    "bnb",
    nf4={"bnb_4bit_quant_type": "nf4", "llm_int8_skip_modules": [f"{LAYER}.mlp.g", "o_proj"]},
    fp4={"bnb_4bit_quant_type": "fp4"},
    double={"bnb_4bit_use_double_quant": True},
)
def pack_bitsandbytes(folder, **options):
    # On a CPU with AVX-512 BF16, the library would otherwise multiply in bf16.
    with mock.patch("bitsandbytes.nn.modules.has_avx512bf16", return_value=False):
        return pack_by_transformers(folder, transformers.BitsAndBytesConfig(load_in_4bit=True, **options), create())


@cases("mlx", formats={"each": [{"bits": 3}, {"mode": "mxfp4"}, {"mode": "nvfp4", "group_size": 16}]})
def pack_mlx(folder, each):
    """transformers runs the weights that MLX unpacks."""
    import mlx.core as mx
    import numpy

    model, usual, tensors = create(), {"bits": 4, "group_size": 32}, {}
    own = {name: usual | settings for name, settings in zip(PROJECTIONS, each, strict=False)}
    for name, weight in model.named_parameters():
        tensors[name] = mx.array(weight.numpy())
        if weight.ndim == 2:
            settings = own.get(name.removesuffix(".weight"), usual)
            parts = mx.quantize(tensors[name], **settings)
            module = name.removesuffix("weight")
            tensors |= {module + leaf: part for leaf, part in zip(("weight", "scales", "biases"), parts, strict=False)}
            weight.copy_(torch.tensor(numpy.array(mx.dequantize(*parts, **settings, dtype=mx.float32))))
    model.config.quantization = usual | own
    model.config.save_pretrained(folder)
    mx.save_safetensors(str(folder / "model.safetensors"), tensors)
    return run(model)


@cases("latent", int8={})
def scale_latent_cache(folder):
    """No library simulates this on a CPU, so hooks round what is cached."""
    sizes = {"kv_lora_rank": 32, "q_lora_rank": 32, "num_key_value_heads": 4, "num_nextn_predict_layers": 0}
    model = create("deepseek_v3", **sizes)
    model.config.save_pretrained(folder)
    save_file(model.state_dict() | {f"{LAYER}.self_attn.k_scale": torch.tensor(0.1)}, folder / "model.safetensors")
    (folder / "hf_quant_config.json").write_text(json.dumps({"quantization": {"kv_cache_quant_algo": "INT8"}}))

    def round_cached(cached):
        return (cached / 0.1).round().clamp(-128, 127) * 0.1

    def rotate_and_round(*arguments):
        query, key = rotate(*arguments)
        return query, round_cached(key)

    code = sys.modules[type(model).__module__]
    rotate = code.apply_rotary_pos_emb_interleave
    model.model.layers[0].self_attn.kv_a_layernorm.register_forward_hook(lambda _, __, latent: round_cached(latent))
    with patch.object(code, "apply_rotary_pos_emb_interleave", rotate_and_round):
        return run(model)


@cases(
    "bitnet",
    dividing={"linear_class": "bitlinear"},
    multiplying={"linear_class": "autobitlinear", "skipped": ["lm_head", r".*\.(q|up)_"]},
)
def pack_bitnet(folder, linear_class, skipped=None):
    from transformers.integrations.bitnet import pack_weights
    from transformers.quantizers.quantizers_utils import should_convert_module

    model = create()
    tensors = dict(model.state_dict())
    for name in [name for name in tensors if name.endswith("proj.weight") and should_convert_module(name, skipped)]:
        scale = tensors[name].abs().mean().reshape(1)
        tensors[name] = pack_weights((tensors[name] / scale).round().clamp(-1, 1))
        tensors[f"{name}_scale"] = 1 / scale if linear_class == "bitlinear" else scale
    model.config.quantization_config = transformers.BitNetQuantConfig(skipped, linear_class=linear_class)
    model.config.save_pretrained(folder)
    save_file(tensors, folder / "model.safetensors")
    return run(load(folder))


if __name__ == "__main__":
    for case in sys.argv[2:]:
        packer, arguments = CASES[case]
        folder = Path(sys.argv[1]) / case
        logits = packer(folder, **arguments)
        (folder / "expected.json").write_text(json.dumps({"tokens": TOKENS[0].tolist(), "logits": logits.tolist()}))
