# RUN: %pytest %s
"""A valid function that no model resembles gives the reference's result, or one located error."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import TINY, checkpoint, refusal, saved
from layers import function, rows
from products import emulate, linear, module
from running import rlx_run, safetensors

INPUTS = Path(__file__).parent / "Inputs"


def run_emulator(path, *options, **environment):
    command = ["rlx-emulate", path, *options]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def emulator_refusal(path, *options):
    done = run_emulator(path, *options)
    assert done.returncode == 1 and not done.stdout and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "flag", ["--rlx-compile=output={}", "--rlx-kernel-diagram=output={}", "--convert-rlx-to-linalg"]
)
def test_weight_of_i32_is_refused(flag, tmp_path):
    error = refusal(INPUTS / "i32-weight.mlir", flag.format(tmp_path))
    assert "i32-weight.mlir:3:8: error: cannot compute with !rlx.weight<8x8, i32>, since i32 is only for" in error


@pytest.mark.parametrize("option, kind", [("kv-dtype=i32", "kv_cache"), ("precision=ffn.*:i32", "weight")])
def test_option_that_asks_for_i32_is_refused(option, kind, tmp_path):
    error = refusal(checkpoint(TINY), f"--rlx-compile=output={tmp_path} {option}")
    assert "config.json:" in error and f"cannot compute with !rlx.{kind}<" in error


def test_last_token_with_too_many_rows_is_refused(tmp_path):
    error = refusal(INPUTS / "last-token-static.mlir", f"--rlx-compile=output={tmp_path} modes=prefill prefill-rows=4")
    assert "last-token-static.mlir:2:8: error: the result has 7 rows, but this run keeps 1 of its 4 rows" in error


def last_token(given, kept):
    x, y = f"tensor<{given}x8xf32>", f"tensor<{kept}x8xf32>"
    return f"(%x: {x}, %b: !rlx.batch) -> {y} {{\n%y = rlx.last_token %x, %b : {x} -> {y}\nreturn %y : {y}\n}}"


@pytest.mark.parametrize("kept", [1, 4])
def test_last_token_keeps_one_row_of_each_sequence(kept):
    error = emulator_refusal(module(last_token(4, kept)), "--rows=4", "--queries=2")
    assert f"mlir:2:6: the result has {kept} rows, but this run keeps 2 of its 4 rows" in error


def test_last_token_with_static_rows_that_suit_the_run():
    emulate("sm_90", [last_token(4, 2), last_token("?", 2), last_token(4, "?")], "--rows=4", "--queries=2")


def test_last_token_twice_is_refused_in_a_prefill():
    error = emulator_refusal(INPUTS / "last-token-twice.mlir", "--rows=4", "--queries=2")
    assert "last-token-twice.mlir:3:8: the input has 2 tokens in this run, but another value has 4" in error


def test_last_token_twice_runs_where_all_rows_are_kept():
    assert run_emulator(INPUTS / "last-token-twice.mlir", "--rows=4").returncode == 0


def test_positions_of_other_rows_than_the_step_are_refused():
    ids = "tensor<7xi32>"
    path = module(f"(%b: !rlx.batch) -> {ids} {{\n%p = rlx.positions %b : {ids}\nreturn %p : {ids}\n}}")
    assert "mlir:2:6: the input has 4 tokens in this run, but another value has 7" in emulator_refusal(path, "--rows=4")


@pytest.mark.parametrize(
    "line, message",
    [
        ("rlx.last_token %x, %b : !rows -> tensor<1x8xf32>", "the result has 1 rows, but this step gives it 3"),
        ("rlx.positions %b : tensor<2xi32>", "the result has 2 rows, but this step gives it 3"),
        (
            "rlx.last_token %table, %b : tensor<2x8xf32> -> !rows",
            "the operands of rlx.last_token have different numbers of tokens",
        ),
    ],
    ids=["last_token", "positions", "input"],
)
def test_reference_refuses_static_rows_that_do_not_suit_the_step(line, message):
    folder = checkpoint(TINY)
    (folder / "model.safetensors").write_bytes(safetensors({"unused": ("F32", [1], bytes(4))}))
    text = f"""!rows = tensor<?x8xf32>
        func.func @main(%tokens: tensor<?xi32>, %b: !rlx.batch) -> !rows {{
          %table = arith.constant dense<1.0> : tensor<2x8xf32>
          %x = rlx.embed %tokens, %table : (tensor<?xi32>, tensor<2x8xf32>) -> !rows
          %odd = {line}
          %y = rlx.last_token %x, %b : !rows -> !rows
          return %y : !rows
        }}"""
    done = rlx_run(folder, "--tokens=0,1,0", f"--logits={folder}/out.npy", f"--ir={saved(text, 'model.mlir')}")
    assert done.returncode == 1 and f"model.mlir:5:18: {message}" in done.stderr, done.stderr


def test_computed_weights_of_experts_are_refused():
    arguments = {"x": rows(8), "w": "tensor<2x2x8xf32>", "ids": rows(2, "i32")}
    lines = ["%h = rlx.activation silu %w", "%out = rlx.expert_linear %x, %h, %ids -> tensor<?x2x2xf32>"]
    assert "mlir:2:6: no kernel computes the weights of experts" in emulator_refusal(
        module(function(arguments, *lines))
    )


@pytest.mark.parametrize("is_generic", ["0", "1"])
def test_bf16_runs_on_any_cpu(is_generic):
    done = run_emulator(INPUTS / "emulate-truncsfbf2.mlir", RLX_GENERIC_CPU=is_generic)
    assert done.returncode == 0 and not done.stderr, done.stderr


@pytest.mark.parametrize("kind", ["mxfp4<group = 8>", "nvfp4<group = 16>"])
def test_calibrated_scale_is_rounded_as_it_is_stored(kind):
    line = f"%out = rlx.quantize %x scale %s -> !rlx.quantized<?x16, {kind}>"
    emulate("sm_90", [function({"x": rows(16), "s": "tensor<1xf32>"}, line)])


def test_activations_with_zero_points_are_refused_at_their_argument():
    path = module(linear(1, 8, 8, activation="int8<token, zero = packed>"))
    assert "mlir:1:15: cannot generate random activations with zero points" in emulator_refusal(path)


def test_keep_going_checks_the_functions_after_an_error():
    done = run_emulator(module(last_token(1, 3), last_token(1, 1)), "--keep-going")
    assert done.returncode == 1 and [own["name"] for own in json.loads(done.stdout)["functions"]] == ["f1"]
    first, summary = done.stderr.splitlines()
    assert "mlir:2:6: the result has 3 rows" in first and "1 of the 2 functions could not be checked" in summary
