# REQUIRES: oracle
# RUN: %python %s %oracle
"""Raising finds each op of real blocks, however they are spelled, and the result still computes what PyTorch does."""

import sys

from exported import count, error_against_pytorch, export, load, only_run, rewritten

OPS = ["rlx.linear", "rlx.norm", "rlx.dense_attention", "rlx.activation"]
# By the modelling code of transformers.
EXPECTED = {
    "llama": [7, 2, 1, 1],
    "llama.bf16": [7, 2, 1, 1],
    "llama.tosa": [7, 2, 1, 1],
    "llama-sdpa": [7, 2, 1, 1],
    "llama-decode": [7, 2, 1, 1],
    "qwen3": [7, 4, 1, 1],
    "gemma2": [7, 4, 1, 1],
    "gpt2": [4, 2, 1, 1],
    "bert": [6, 2, 1, 1],
    "bert.bf16": [6, 2, 1, 1],
    "masked-fill": [0, 0, 1, 0],
    "look-alikes": [0, 0, 0, 0],
}
FROM_TOSA = "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor,canonicalize,cse)"
export(sys.argv[1], *EXPECTED, "llama.dynamic", "bert.dynamic")


def check(name, path, facts, expected, options=""):
    one = only_run(path, options)
    assert [count(one, op) for op in OPS] == expected, (name, [count(one, op) for op in OPS])
    element, tolerance = ("bf16", 2e-2) if "bf16" in name else ("f32", 1e-5)
    error = error_against_pytorch(path, facts, element)
    assert error < tolerance, (name, error)
    return {site["op"]: site for site in one["sites"]}


found = {}
for name, expected in EXPECTED.items():
    path, facts = load(name)
    if "tosa" in name:
        path = rewritten(path, f"--pass-pipeline=builtin.module({FROM_TOSA})")
    found[name] = check(name, rewritten(path, "--rlx-raise"), facts, expected)

path, facts = load("llama")
for form in ["--linalg-generalize-named-ops", "--linalg-specialize-generic-ops"]:
    check(form, rewritten(path, form, "--rlx-raise"), facts, EXPECTED["llama"])
check("llama.dynamic", rewritten(load("llama.dynamic")[0], "--rlx-raise=dims=2"), facts, EXPECTED["llama"])
path, facts = load("bert.dynamic")
check("bert.dynamic", rewritten(path, "--rlx-raise=dims=2"), facts, EXPECTED["bert"])


def params(name, op, *keys):
    return [found[name][op]["params"][key] for key in keys]


for name in ["llama", "llama.bf16", "llama.tosa", "llama-sdpa", "llama-decode"]:
    assert params(name, "rlx.dense_attention", "heads", "kv_heads", "head_dim") == [4, 2, 64], name
    assert params(name, "rlx.activation", "kind", "gated") == ["silu", True], name
    assert params(name, "rlx.norm", "kind", "weighted", "bias") == ["rms", True, False], name
assert params("gemma2", "rlx.dense_attention", "softcap") == [True]
assert params("gemma2", "rlx.activation", "kind", "gated") == ["gelu_tanh", True]
assert params("gpt2", "rlx.activation", "kind", "gated") == ["gelu_tanh", False]
for name in ["bert", "bert.bf16"]:
    assert params(name, "rlx.activation", "kind") == ["gelu"], name
    assert params(name, "rlx.norm", "kind", "weighted", "bias") == ["layer", True, True], name
    assert params(name, "rlx.linear", "bias") == [True], name

# vLLM runs a Llama of bf16 on an H100 with its own kernels.
assert [found["llama.bf16"][op]["outcome"] for op in OPS] == ["native"] * 4
assert found["llama.bf16"]["rlx.dense_attention"]["family"] == "flash_attention_3"
