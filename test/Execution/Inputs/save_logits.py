"""Give each config in a folder seeded weights, and save them with transformers' logits. Usage: save_logits.py FOLDER"""

import json
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)


def randomize(model):
    """So that no weight can be left out unnoticed."""
    learned = [*model.named_parameters()]
    learned += [(name, buffer) for name, buffer in model.named_buffers() if name.endswith(("bias", "layer_scalar"))]
    for name, table in model.named_buffers():
        if name.endswith("tid2eid"):
            table.copy_(torch.rand(len(table), model.config.num_local_experts).argsort()[:, : table.shape[1]])
    for name, tensor in learned:
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape)
        if tensor.ndim > 1 and not name.endswith(("bias", "A_log")) and "norm" not in name:
            is_transposed = any(part in name for part in (".c_", "experts.gate_up_proj", "experts.down_proj")) and (
                model.config.model_type in ("gpt2", "gpt_oss", "llama4_text") and "shared" not in name
            )
            tensor.copy_(noise / tensor.shape[-2 if is_transposed else -1] ** 0.5)
        else:
            tensor.copy_(0.3 * noise if name.endswith("bias") else 1 + 0.3 * noise)


def save_as_mxfp4(model, folder):
    """Draw the experts as codes, and give the model what transformers decodes them to."""
    tensors = dict(model.state_dict())
    for name in [name for name in tensors if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        weight = tensors.pop(name)
        experts, inputs, outputs = weight.shape
        blocks = tensors[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        scales = tensors[f"{name}_scales"] = torch.randint(121, 124, blocks.shape[:3], dtype=torch.uint8)
        weight.copy_(convert_moe_packed_tensors(blocks, scales, dtype=torch.float32))
    save_file(tensors, folder / "model.safetensors")
    model.config.quantization_config = {"quant_method": "mxfp4"}
    model.config.dtype = torch.float32
    model.config.save_pretrained(folder)


class Margins(torch.overrides.TorchFunctionMode):
    """For the last token of each sequence, the least lead of what a router or an indexer chose, in deviations."""

    def __init__(self, sequences, length):
        super().__init__()
        self.shape, self.least = (sequences, length, -1), torch.full((sequences,), 9.0)

    def __torch_function__(self, function, _, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function in (torch.topk, torch.Tensor.topk) and (count := result[0].shape[-1]) < args[0].shape[-1]:
            scores = args[0].reshape(*self.shape, args[0].shape[-1])[:, -1]
            best = scores.topk(count + 1).values
            leads = (best[..., -2] - best[..., -1]) / scores[scores > -1e9].std()
            self.least = self.least.minimum(leads.nan_to_num(9.0).amin(1))
        return result


def choose_prompt(model, length):
    """Each token leaves wide margins, so that rounding cannot change a choice."""
    prompt, choices = [], range(model.config.vocab_size)
    for done in range(length):
        with Margins(len(choices), done + 1) as margins:
            model(torch.tensor([[*prompt, token] for token in choices]), use_cache=False)
        (wide,) = torch.where(margins.least >= min(0.3, margins.least.quantile(0.95)))
        prompt.append(int(wide[torch.randint(len(wide), ())]))
    return prompt


def save_as_bf16(model, folder):
    model.to(torch.bfloat16).save_pretrained(folder)
    model.to(torch.float32)
    (folder / "prompts.json").write_text(json.dumps([choose_prompt(model, length) for length in (19, 19, 6)]))


def save_logits(model, folder):
    tokens = torch.randint(model.config.get_text_config().vocab_size, (1, 14))
    # Without a mask, Moshi's attention is not causal.
    logits = model(tokens, attention_mask=torch.ones_like(tokens), use_cache=False).logits
    (folder / "expected.json").write_text(json.dumps({"tokens": tokens[0].tolist(), "logits": logits[0].tolist()}))


def main():
    for path in sorted(Path(sys.argv[1]).glob("*/config.json")):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(**json.loads(path.read_text()))
        is_bf16 = config.dtype == torch.bfloat16
        is_wrapper = getattr(config, "text_config", None) is not None or config.model_type == "mistral4"
        auto = transformers.AutoModelForImageTextToText if is_wrapper else transformers.AutoModelForCausalLM
        # Falcon's eager attention adds ALiBi twice.
        attention = "sdpa" if config.model_type == "falcon" else "eager"
        model = auto.from_config(config, dtype=torch.float32, attn_implementation=attention)
        randomize(model.eval())
        if path.parent.name == "mxfp4":
            save_as_mxfp4(model, path.parent)
        elif is_bf16:
            save_as_bf16(model, path.parent)
        else:
            model.save_pretrained(path.parent, max_shard_size="300KB")
        save_logits(model, path.parent)


if __name__ == "__main__":
    main()
