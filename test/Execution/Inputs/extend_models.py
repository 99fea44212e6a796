"""Save models that transformers lacks, each made from its nearest type there. Usage: extend_models.py FOLDER

What is added follows vLLM's kimi_k3, longcat_flash_ngram and nemotron_nas, and Ouro's own modelling code.
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from save_logits import randomize, save_logits
from torch import nn

WIDTH, VOCABULARY, EPSILON = 48, 20, 1e-5
CORE = {"hidden_size": WIDTH, "vocab_size": VOCABULARY, "num_attention_heads": 4, "rms_norm_eps": EPSILON}
CORE |= {"pad_token_id": 0, "eos_token_id": 2}
DENSE = CORE | {"num_hidden_layers": 3, "intermediate_size": 80, "num_key_value_heads": 2}
LATENT = {"kv_lora_rank": 24, "q_lora_rank": 40, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8, "v_head_dim": 24}


def build(kind, config):
    config = transformers.AutoConfig.for_model(kind, **config)
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")


def linear(inputs, outputs):
    return nn.Linear(inputs, outputs, bias=False)


def norm(width=WIDTH):
    return nn.RMSNorm(width, EPSILON)


def ouro():
    """The stack runs several times, and each block has a norm after it."""
    model = build("llama", DENSE)
    model.model.early_exit_gate = nn.Linear(WIDTH, 1)
    for layer in model.model.layers:
        after_attention, after_mlp = layer.input_layernorm_2, layer.post_attention_layernorm_2 = norm(), norm()
        layer.self_attn.register_forward_hook(lambda _, __, out, it=after_attention: (it(out[0]), None))
        layer.mlp.register_forward_hook(lambda _, __, out, it=after_mlp: it(out))

    def repeat(stack, _, result):
        for _ in range(2):
            result = stack.forward(inputs_embeds=result.last_hidden_state, use_cache=False)
        return result

    model.model.register_forward_hook(repeat)
    return model, DENSE | {"model_type": "ouro", "total_ut_steps": 3}


def nemotron_nas():
    """Each layer has its own sizes, and may lack its attention or its MLP."""
    model, blocks = build("llama", DENSE), []
    for index, (group, factor, width) in enumerate([(1, 4.0, 256), (None, 10.0, 512), (4, None, None)]):
        sizes = DENSE | {"num_key_value_heads": 4 // (group or 1), "intermediate_size": width or 1}
        layer = model.model.layers[index] = build("llama", sizes).model.layers[index]
        if not group:
            layer.input_layernorm, layer.self_attn = nn.Identity(), nn.Module()
            layer.self_attn.forward = lambda hidden_states, **_: (0 * hidden_states, None)
        if not factor:
            layer.post_attention_layernorm, layer.mlp = nn.Identity(), nn.Module()
            layer.mlp.forward = torch.zeros_like
        attention = {"n_heads_in_group": group, "no_op": not group}
        blocks.append({"attention": attention, "ffn": {"ffn_mult": factor, "no_op": not factor}})
    stated = {"model_type": "nemotron-nas", "intermediate_size": None, "num_key_value_heads": None}
    return model, DENSE | stated | {"block_configs": blocks}


def longcat_ngram():
    """The embedding is the mean of the token's own and those of its hashed n-grams."""
    config = CORE | LATENT | {"num_layers": 1, "ffn_hidden_size": 80, "expert_ffn_hidden_size": 24}
    config |= {"n_routed_experts": 4, "zero_expert_num": 2, "moe_topk": 2}
    model = build("longcat_flash", config | {"num_hidden_layers": 2, "head_dim": 8})
    tables = model.model.ngram_embeddings = nn.Module()
    tables.embedders = nn.ModuleList(nn.Embedding(3 * VOCABULARY + 1 + 2 * i, WIDTH // 6) for i in range(6))
    tables.post_projs = nn.ModuleList(linear(WIDTH // 6, WIDTH) for _ in range(6))

    def number(tokens, length):
        digits = [tokens[-1]]
        for token in tokens[-2::-1][: length - 1]:
            if token == CORE["eos_token_id"]:
                break
            digits.append(token)
        return sum(digit * VOCABULARY**place for place, digit in enumerate(digits))

    def embed(_, inputs, result):
        tokens = inputs[0][0].tolist()
        for i, (table, projection) in enumerate(zip(tables.embedders, tables.post_projs, strict=True)):
            rows = [number(tokens[: end + 1], 2 + i // 2) % table.num_embeddings for end in range(len(tokens))]
            result = result + projection(table(torch.tensor(rows)))
        return result / 7

    model.model.embed_tokens.register_forward_hook(embed)
    stated = {"ngram_vocab_size_ratio": 3, "emb_neighbor_num": 4, "emb_split_num": 2}
    return model, config | stated | {"architectures": ["LongcatFlashNgramForCausalLM"]}


def situ(gate, up):
    return 1.5 * torch.tanh(gate / 1.5) * gate.sigmoid() * 2 * torch.tanh(up / 2)


def use_situ(mlp):
    mlp.forward = lambda x: mlp.down_proj(situ(mlp.gate_proj(x), mlp.up_proj(x)))


def use_latent_experts(moe, width):
    experts = moe.experts
    experts.gate_up_proj = nn.Parameter(experts.gate_up_proj[..., :width].clone())
    experts.down_proj = nn.Parameter(experts.down_proj[:, :width].clone())
    moe.routed_expert_down_proj, moe.routed_expert_up_proj = linear(WIDTH, width), linear(width, WIDTH)
    moe.routed_expert_norm = norm(width)
    use_situ(moe.shared_experts)

    def forward(x):
        _, weights, ids = moe.gate(x)
        inner = torch.einsum("tkoi,ti->tko", experts.gate_up_proj[ids], moe.routed_expert_down_proj(x[0]))
        blended = torch.einsum("tkoi,tki,tk->to", experts.down_proj[ids], situ(*inner.chunk(2, -1)), weights)
        return moe.routed_expert_up_proj(moe.routed_expert_norm(blended)) + moe.shared_experts(x)

    moe.forward = forward


def gate_attention(attention):
    if hasattr(attention, "forget_gate"):
        attention.g_proj, attention.g_a_proj = linear(WIDTH, attention.qkv_dim), nn.Identity()
        del attention.g_b_proj
        attention.g_b_proj = attention.g_proj.forward
        decay = attention.forget_gate

        def bounded(x):
            logits = (decay.f_b_proj(decay.f_a_proj(x)) + decay.dt_bias).unflatten(-1, (-1, decay.head_dim))
            return -5 * (decay.A_log.exp() * logits).sigmoid()

        decay.forward = bounded
        return
    attention.g_proj, gates = linear(WIDTH, attention.o_proj.in_features), []
    attention.q_a_layernorm.variance_epsilon = attention.kv_a_layernorm.variance_epsilon = EPSILON
    attention.q_a_proj.register_forward_pre_hook(lambda _, x: gates.append(attention.g_proj(x[0]).sigmoid()))
    attention.o_proj.register_forward_pre_hook(lambda _, x: x[0] * gates.pop())


def attend(owner, name, sources):
    sources = torch.stack(sources)
    scores = getattr(owner, f"{name}_res_proj")(getattr(owner, f"{name}_res_norm")(sources))
    return (scores.softmax(0) * sources).sum(0)


def kimi_k3():
    """Attention residuals, SiTU, latent experts, gated attention and a bounded decay."""
    config = DENSE | LATENT | {"num_hidden_layers": 5, "num_key_value_heads": 4, "moe_intermediate_size": 24}
    config |= {"num_experts": 4, "num_experts_per_token": 2}
    delta = {"head_dim": 16, "num_heads": 2, "kda_layers": [1, 2, 4], "full_attn_layers": [3, 5]}
    model = build("kimi_linear", config | {"linear_attn_config": delta})
    stack = model.model
    for owner, name in [
        (stack, "output_attn"),
        *((it, name) for it in stack.layers for name in ("self_attention", "mlp")),
    ]:
        setattr(owner, f"{name}_res_norm", norm())
        setattr(owner, f"{name}_res_proj", linear(WIDTH, 1))
    use_situ(stack.layers[0].mlp)
    for layer in stack.layers[1:]:
        use_latent_experts(layer.mlp, 32)
    for layer in stack.layers:
        gate_attention(layer.self_attn)

    def forward(input_ids, **_):
        total, blocks = stack.embed_tokens(input_ids), []
        causal = torch.full((total.shape[1],) * 2, -torch.inf).triu(1)[None, None]
        for index, layer in enumerate(stack.layers):
            x = layer.input_layernorm(attend(layer, "self_attention", [*blocks, total]))
            if index % 2 == 0:
                blocks, total = [*blocks, total], 0
            is_full = layer.block_type == "full_attention"
            total = total + (layer.self_attn(x, attention_mask=causal)[0] if is_full else layer.self_attn(x))
            total = total + layer.mlp(layer.post_attention_layernorm(attend(layer, "mlp", [*blocks, total])))
        last = stack.norm(attend(stack, "output_attn", [*blocks, total]))
        return transformers.modeling_outputs.MoeModelOutputWithPast(last)

    stack.forward = forward
    stated = {"model_type": "kimi_linear", "attn_res_block_size": 2, "mla_use_output_gate": True}
    stated |= {"hidden_act": "situ", "activation_situ_beta": 1.5, "activation_situ_linear_beta": 2.0}
    stated |= {"routed_expert_hidden_size": 32, "latent_moe_use_norm": True}
    stated["linear_attn_config"] = delta | {"gate_lower_bound": -5.0, "use_full_rank_gate": True}
    return model, config | stated


for extend in (ouro, nemotron_nas, longcat_ngram, kimi_k3):
    torch.manual_seed(0)
    model, config = extend()
    randomize(model.eval())
    folder = Path(sys.argv[1]) / extend.__name__
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config | {"dtype": "float32"}))
    save_logits(model, folder)
