# A sanitized driver cannot be loaded into mlir-runner.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""A function with an op that has no kernel goes through --rlx-lower and upstream's passes, and runs."""

import json
import math
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from harness import EXAMPLES, saved
from mock_cuda import DRIVER, drive

BUILD = Path(os.environ["RLX_BUILD"])
UPSTREAM = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},"
    "convert-linalg-to-loops,func.func(gpu-async-region),convert-scf-to-cf,expand-strided-metadata,gpu-to-llvm,"
    "convert-to-llvm,reconcile-unrealized-casts"
)
DRAW = random.Random(0)
X, W = ([[DRAW.randint(-8, 8) / 16 for _ in range(width)] for _ in range(rows)] for rows, width in [(11, 32), (32, 16)])


def mlir_opt(text, pipeline):
    command = [
        "mlir-opt",
        f"--load-dialect-plugin={BUILD}/lib/RlxPlugin.so",
        f"--pass-pipeline=builtin.module({pipeline})",
    ]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def with_caller(rows):
    return f"""{(EXAMPLES / "linalg/partial.mlir").read_text()}
func.func private @printMemrefF32(tensor<*xf32>)
func.func @start() {{
  %fixed = arith.constant dense<{X[:rows]}> : tensor<{rows}x32xf32>
  %w = arith.constant dense<{W}> : tensor<32x16xf32>
  %x = tensor.cast %fixed : tensor<{rows}x32xf32> to tensor<?x32xf32>
  %y = call @layer(%x, %w) : (tensor<?x32xf32>, tensor<32x16xf32>) -> tensor<?x16xf32>
  %any = tensor.cast %y : tensor<?x16xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}}"""


def script_for_the_mock(found):
    """The mock driver cannot run PTX, so a first line tells it which LLVM IR to emulate."""
    line = found[0]
    code = re.sub(r"\\(\\|[0-9A-F]{2})", lambda it: "\\" if it[1] == "\\" else chr(int(it[1], 16)), found["ir"])
    arguments = re.search(r"define .*", code)[0].split("ptr ")[1:]
    maps = [re.search(r'"rlx.tensor_map"="(.*?)"', argument) for argument in arguments]
    script = {
        "name": found["name"],
        "ir": str(saved(code, "kernel.ll")),
        "arguments": len(arguments),
        "maps": {index: json.loads(f"[{own[1]}]") for index, own in enumerate(maps) if own},
        "shared": int(re.search(r"shared_bytes = (\d+)", line)[1]),
    }
    return line.replace('assembly = "', 'assembly = "// mock ' + json.dumps(script).replace('"', "\\22") + "\\0A")


@pytest.fixture(scope="module")
def libraries():
    runtime = saved("", "libruntime.so")
    source = Path(__file__).parent / "Inputs/gpu_runtime.c"
    subprocess.run(
        [os.environ["RLX_CC"], "-w", "-shared", "-fPIC", source, f"-L{DRIVER}", "-lcuda", "-o", runtime], check=True
    )
    llvm = subprocess.check_output(["llvm-config", "--libdir"], text=True).strip()
    return f"--shared-libs={runtime},{llvm}/libmlir_runner_utils.so,{llvm}/libmlir_c_runner_utils.so"


def run_program(rows, options, libraries):
    lowered = mlir_opt(with_caller(rows), f"rlx-lower{{target=layer keep-ir=true {options}}}")
    assert lowered.stderr.count("remark:") == 1 and "linalg.reduce stays on the host" in lowered.stderr
    assert lowered.stdout.count("gpu.launch_func") == 2 and "rlx_gpu.buffer" not in lowered.stdout
    return run_lowered(lowered.stdout, libraries)


def run_lowered(text, libraries):
    scripted = re.sub(r'gpu.binary @(?P<name>\w+).*llvm_ir = "(?P<ir>[^"]*)".*', script_for_the_mock, text)
    program = saved(mlir_opt(scripted, UPSTREAM).stdout, "program.mlir")
    return drive("mlir-runner", program, "-e", "start", "--entry-point-result=void", libraries)


@pytest.mark.parametrize(
    ("rows", "options"), [(5, "rows=5"), (11, "max-rows=24"), (1, "max-rows=24"), (3, "max-rows=4")]
)
def test_the_program_gives_the_result(rows, options, libraries):
    done = run_program(rows, options, libraries)
    assert done.returncode == 0, done.stderr
    squashed = [
        [math.tanh(sum(map(math.prod, zip(row, it, strict=True)))) for it in zip(*W, strict=True)] for row in X[:rows]
    ]
    tops = list(map(max, zip(*squashed, strict=True)))
    expected = [[value - top for value, top in zip(row, tops, strict=True)] for row in squashed]
    assert json.loads(done.stdout.split("data =")[1]) == [pytest.approx(row, abs=1e-5) for row in expected]


@pytest.mark.parametrize("options", ["rows=5", "max-rows=8"])
def test_a_batch_that_the_kernels_cannot_take_stops_the_program(options, libraries):
    done = run_program(11, options, libraries)
    assert done.returncode == -6 and "data =" not in done.stdout


def test_the_host_encodes_tensor_maps(libraries):
    x, w = ([[DRAW.randint(-4, 4) for _ in range(64)] for _ in range(rows)] for rows in (20, 8))
    a, b, y = "tensor<20x64xf16>", "tensor<8x64xf16>", "tensor<20x8xf32>"
    text = f"""func.func @layer(%x: {a}, %w: {b}) -> {y} {{
      %y = rlx.linear %x, %w : ({a}, {b}) -> {y}
      return %y : {y}
    }}
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @start() {{
      %x = arith.constant dense<{[list(map(float, row)) for row in x]}> : {a}
      %w = arith.constant dense<{[list(map(float, row)) for row in w]}> : {b}
      %y = call @layer(%x, %w) : ({a}, {b}) -> {y}
      %any = tensor.cast %y : {y} to tensor<*xf32>
      call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
      return
    }}"""
    done = run_lowered(mlir_opt(text, "rlx-lower{target=layer keep-ir=true}").stdout, libraries)
    assert done.returncode == 0 and done.log.count("cuTensorMapEncodeTiled") == 2, done.stderr
    assert json.loads(done.stdout.split("data =")[1]) == [[sum(map(int.__mul__, p, q)) for q in w] for p in x]
