# RUN: %pytest %s
"""Long chains and wide fan-outs are raised, or left alone, as short ones are. bench/growth.py times them."""

import re
from collections import Counter

import pytest
from harness import run, saved

T = "tensor<64x64xf32>"
LONG = 2000


def op(name, *inputs, into="%empty"):
    return f"linalg.{name} ins({', '.join(inputs)} : {', '.join([T] * len(inputs))}) outs({into} : {T}) -> {T}"


def product(x):
    return op("matmul", x, "%w", into="%zeros")


def relu(x):
    return op("max", x, "%zeros")


def count_ops(text):
    done = run(saved(text, "chain.mlir"), "--rlx-raise", timeout=600)
    assert done.returncode == 0, done.stderr
    return Counter(re.findall(r"= (?:linalg|rlx)\.(\w+)", done.stdout))


def raised(ops):
    """The ops that are left of a function in which op i, counting from 1, defines %vi."""
    body = "".join(f"%v{index} = {text}\n" for index, text in enumerate(ops, 1))
    return count_ops(
        f"func.func @main(%v0: {T}, %w: {T}) -> {T} {{\n%empty = tensor.empty() : {T}\n"
        f"%zeros = arith.constant dense<0.0> : {T}\n{body}return %v{len(ops)} : {T}\n}}"
    )


def test_a_chain_of_squares_is_left():
    assert raised([op("mul", f"%v{i}", f"%v{i}") for i in range(LONG)]) == {"mul": LONG}


def test_a_chain_of_residuals_is_left():
    ops = [op("add", f"%v{i}", f"%v{i - 1}") if i % 2 else op("tanh", f"%v{i}") for i in range(LONG)]
    assert raised(ops) == {"add": LONG // 2, "tanh": LONG // 2}


def test_an_activation_after_a_chain_of_copies_is_raised():
    found = raised([*(op("copy", f"%v{i}") for i in range(LONG)), relu(f"%v{LONG}")])
    assert set(found) <= {"copy", "activation"} and found["activation"] == 1


def test_an_activation_amid_squares_is_raised():
    ops = [relu(f"%v{i}") if i == 50 else op("mul", f"%v{i}", f"%v{i}") for i in range(100)]
    # Its square is a squared ReLU, and the square of that is a gated one.
    assert raised(ops) == {"mul": 97, "activation": 2}


def test_each_of_many_layers_is_raised():
    ops = [relu(f"%v{i}") if i % 2 else product(f"%v{i}") for i in range(LONG)]
    assert raised(ops) == {"linear": LONG // 2, "activation": LONG // 2}


def test_a_product_with_many_uses_is_raised_once():
    assert raised([product("%v0"), *(op("add", f"%v{i}", "%v1") for i in range(1, LONG))]) == {
        "linear": 1,
        "add": LONG - 1,
    }


@pytest.mark.parametrize("name, inputs", [("copy", ["%x"]), ("add", ["%x", "%empty"])])
def test_a_cycle_in_a_graph_region_is_left(name, inputs):
    assert count_ops(f"%empty = tensor.empty() : {T}\n%x = {op(name, *inputs)}") == {name: 1}
