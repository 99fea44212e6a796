# REQUIRES: oracle
# RUN: %pytest %s
"""Raising finds each op of real blocks, however they are spelled, and the result still computes what PyTorch does."""

import os
from functools import cache

import pytest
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


@pytest.fixture(scope="module", autouse=True)
def export_models():
    export(os.environ["RLX_ORACLE"], *EXPECTED, "llama.dynamic", "bert.dynamic")


def check(name, path, expected):
    one = only_run(path)
    assert [count(one, op) for op in OPS] == expected
    element, tolerance = ("bf16", 2e-2) if "bf16" in name else ("f32", 1e-5)
    assert error_against_pytorch(path, load(name)[1], element) < tolerance


@cache
def raised(name):
    path, _ = load(name)
    if "tosa" in name:
        path = rewritten(path, f"--pass-pipeline=builtin.module({FROM_TOSA})")
    return rewritten(path, "--rlx-raise")


@cache
def found(name):
    return {site["op"]: site for site in only_run(raised(name))["sites"]}


def params(name, op, *keys):
    return [found(name)[op]["params"][key] for key in keys]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_op_is_raised_and_computes_the_same(name):
    check(name, raised(name), EXPECTED[name])


@pytest.mark.parametrize("form", ["--linalg-generalize-named-ops", "--linalg-specialize-generic-ops"])
def test_any_form_of_linalg_is_raised(form):
    check("llama", rewritten(load("llama")[0], form, "--rlx-raise"), EXPECTED["llama"])


@pytest.mark.parametrize("model", ["llama", "bert"])
def test_dynamic_batch_is_raised(model):
    name = f"{model}.dynamic"
    check(name, rewritten(load(name)[0], "--rlx-raise=dims=2"), EXPECTED[model])


@pytest.mark.parametrize("name", ["llama", "llama.bf16", "llama.tosa", "llama-sdpa", "llama-decode"])
def test_parameters_of_llama(name):
    assert params(name, "rlx.dense_attention", "heads", "kv_heads", "head_dim") == [4, 2, 64]
    assert params(name, "rlx.activation", "kind", "gated") == ["silu", True]
    assert params(name, "rlx.norm", "kind", "weighted", "bias") == ["rms", True, False]


def test_parameters_of_gemma2():
    assert params("gemma2", "rlx.dense_attention", "softcap") == [True]
    assert params("gemma2", "rlx.activation", "kind", "gated") == ["gelu_tanh", True]


def test_parameters_of_gpt2():
    assert params("gpt2", "rlx.activation", "kind", "gated") == ["gelu_tanh", False]


@pytest.mark.parametrize("name", ["bert", "bert.bf16"])
def test_parameters_of_bert(name):
    assert params(name, "rlx.activation", "kind") == ["gelu"]
    assert params(name, "rlx.norm", "kind", "weighted", "bias") == ["layer", True, True]
    assert params(name, "rlx.linear", "bias") == [True]


def test_raised_llama_has_native_kernels():
    # vLLM runs a Llama of bf16 on an H100 with its own kernels.
    assert [found("llama.bf16")[op]["outcome"] for op in OPS] == ["native"] * 4
    assert found("llama.bf16")["rlx.dense_attention"]["family"] == "flash_attention_3"
