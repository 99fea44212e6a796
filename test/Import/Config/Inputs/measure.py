"""The sizes of a model as transformers builds it, by the definitions in the README of the shared configs."""

import copy
import json
import warnings

import torch
import transformers

TOWERS = ("vision", "visual", "audio", "projector", "connector", "image_", "video_")

warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()


def choose_loader(config):
    is_wrapper = getattr(config, "text_config", None) is not None or config.model_type == "mistral4"
    return transformers.AutoModelForImageTextToText if is_wrapper else transformers.AutoModelForCausalLM


def build(config):
    """On the meta device. A multimodal wrapper is built whole, because it decides whether embeddings are tied."""
    if isinstance(config, dict):
        config = transformers.AutoConfig.for_model(**copy.deepcopy(config))
    with torch.device("meta"):
        return choose_loader(config).from_config(config)


def in_decoder(named):
    return {name: item for name, item in named if not any(tower in name for tower in TOWERS)}


def count_parameters(model):
    count = sum(parameter.numel() for parameter in in_decoder(model.named_parameters()).values())
    # LongCat allocates a matrix for its zero-compute experts, which no checkpoint has.
    unused = [it.zero_expert_num * it.gate_up_proj[0].numel() for it in model.modules() if hasattr(it, "total_experts")]
    return count - sum(unused)


def cached_width(module):
    """The elements that one token adds to the cache of `module`, if it is an attention module."""
    parts = {name: getattr(part, "linear", part) for name, part in module.named_children()}

    def outputs(name):
        return getattr(parts[name], "out_features", None) or parts[name].nf

    if any(name in type(module).__name__ for name in ("Indexer", "Delta", "Lightning")):
        return 0
    if "Compressor" in type(module).__name__:
        return module.head_dim / module.compress_rate
    for name in ("kv_a_proj_with_mqa", "kv_proj"):
        if name in parts:
            return outputs(name)
    if "k_proj" in parts:
        return outputs("k_proj") + outputs("v_proj" if "v_proj" in parts else "k_proj")
    for name in ("qkv_proj", "query_key_value", "c_attn", "Wqkv"):
        if name in parts:
            result = next(parts[it] for it in ("o_proj", "out_proj", "dense", "c_proj") if it in parts)
            return outputs(name) - (getattr(result, "in_features", None) or result.nf)
    return 0


def count_cache_bytes(model):
    def passes(name):
        if "_module." not in name:
            return 1
        return model.config.H_cycles * (model.config.L_cycles if "L_module." in name else 1)

    modules = in_decoder(model.named_modules())
    return 2 * sum(cached_width(module) * passes(name) for name, module in modules.items())


def save_sizes(model, folder):
    sizes = {"parameters": count_parameters(model), "kv_bytes_per_token": count_cache_bytes(model)}
    (folder / "sizes.json").write_text(json.dumps(sizes))
