# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""A bundle's header is plain C, and launches its kernels through the driver."""

import json
import math
import os
import struct
import subprocess

import pytest
from harness import ROOT, TINY, checkpoint, run, saved
from headers import STRICT, cc, run_header
from mock_cuda import script
from running import distance, pack

MODEL = checkpoint(TINY | {"dtype": "float16", "intermediate_size": 1024})


def compile_to(folder, options, model=MODEL):
    done = run(model, "-o", os.devnull, f"--rlx-compile=output={folder} {options}")
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "bundle.json").read_text())


def matrix(rows, columns, seed):
    return [[((seed + row) * (column + 3) % 7 - 3) / 4 for column in range(columns)] for row in range(rows)]


def dot(a, b):
    return sum(map(float.__mul__, a, b))


def fill(folder, matrices, code="e"):
    for name, rows in matrices.items():
        (folder / name).write_bytes(pack(code, [value for row in rows for value in row]))


def read(done, rows, columns):
    assert done.returncode == 0, done.stderr
    values = struct.unpack_from(f"{rows * columns}e", done.stdout)
    return [values[row * columns : (row + 1) * columns] for row in range(rows)]


def test_a_gemm_with_tensor_maps_and_a_dependent_launch(tmp_path):
    bundle = compile_to(tmp_path, "sites=ffn.down rows=20 keep-ir")
    assert {"tensor_maps", "dynamic_shared"} <= set(bundle["requires"])
    script(tmp_path, emulated=True)
    x, weight = matrix(20, 1024, 1), matrix(256, 1024, 2)
    fill(tmp_path, {"ffn.down@0.input": x, "model.layers.0.mlp.down_proj": weight})
    done = run_header(tmp_path, "ffn_down")
    assert distance(read(done, 20, 256), [[dot(row, column) for column in weight] for row in x]) < 1e-3
    calls = [call for call in done.log if "LaunchKernel" in call or "TensorMap" in call]
    assert calls == [*["cuTensorMapEncodeTiled"] * 2, "cuLaunchKernel", "cuLaunchKernelEx"]
    assert done.log.count("cuModuleUnload") == len(bundle["kernels"])


def test_attention_reads_pages_beyond_those_of_one_sequence(tmp_path):
    compile_to(tmp_path, "sites=attn.attend,attn.kv_write max-rows=64 context=64 page-tokens=64 prefix=own keep-ir")
    script(tmp_path, emulated=True)
    keys, values, queries = matrix(5, 128, 1), matrix(5, 128, 4), matrix(5, 256, 9)
    fill(tmp_path, {"attn.kv_write@0.input": keys, "attn.kv_write@0.input2": values, "attn.attend@0.input": queries})
    tables = {"positions": range(5), "sequences": [0] * 5, "starts": [0, 5], "pages": [3]}
    fill(tmp_path, {"counts": [[5, 5]]} | {f"arg1.{name}": [it] for name, it in tables.items()}, "i")

    def attend(row, head):
        own, shared = slice(64 * head, 64 * head + 64), slice(head // 2 * 64, head // 2 * 64 + 64)
        weights = [math.exp(dot(queries[row][own], key[shared]) / 8) for key in keys[: row + 1]]
        return [dot(weights, column) / sum(weights) for column in zip(*(it[shared] for it in values), strict=True)]

    done = run_header(tmp_path, "own", "arguments.cache_pages = pages", pages=4)
    assert distance(read(done, 5, 256), [sum((attend(row, head) for head in range(4)), []) for row in range(5)]) < 2e-3


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    compile_to(folder, "rows=1 context=16 tp=2")
    script(folder, fill=None)
    return folder


def test_collectives_go_to_the_caller(sharded):
    done = run_header(sharded, "model", "arguments.cache_pages = 1")
    # After the embedding, and after each of four blocks.
    sums = ["all_reduce over 2: 256 to 256 columns of f16"] * 5
    assert done.stderr.splitlines()[:6] == [*sums, "all_gather over 2: 500 to 1000 columns of f16"]


@pytest.mark.parametrize(
    "setup, message",
    [
        ("", "arg2.keys needs cache_pages to be set"),
        ("arguments.cache_pages = 1; arguments.positions = NULL", "arg1.positions is null"),
        ("arguments.cache_pages = 1; arguments.scratch = (char *)arguments.scratch + 8", "scratch is not aligned"),
        ("arguments.cache_pages = 1; module.collective = NULL", "so set the module's collective"),
        ("rlxUnload(&module)", "the module is not loaded"),
    ],
)
def test_a_bad_call_launches_nothing(sharded, setup, message):
    done = run_header(sharded, "model", setup)
    assert done.returncode == 1 and message in done.stderr and "cuLaunchKernel" not in done.log


def test_a_kernel_that_does_not_load_is_named(tmp_path):
    (kernel,) = compile_to(tmp_path, "sites=attn.o rows=1")["kernels"]
    refused = f"cannot load {kernel['name']}: CUDA_ERROR_INVALID_PTX (218)\nptxas fatal: no script"
    assert refused in run_header(tmp_path, "attn_o").stderr
    (tmp_path / kernel["file"]).unlink()
    assert f"cannot read {tmp_path}/{kernel['file']}" in run_header(tmp_path, "attn_o").stderr


def test_hip_gets_the_named_arguments(tmp_path):
    bundle = compile_to(tmp_path, "sites=attn.o rows=1 device=mi300x")
    source = """#include "bundle.h"
    int main(int argc, char **argv) {
      RlxModule module;
      attn_o_arguments arguments = {
          .attn_o_input = (void *)16, .self_attn_o_proj_weight = (void *)32, .attn_o_output = (void *)48};
      if (attn_o_load(&module, argv[argc - 1]) || attn_o_launch(&module, &arguments, (struct ihipStream_t *)7))
        return puts(rlxGetError(&module));
      rlxUnload(&module);
    }"""
    cc("-std=c99", *STRICT, f"-I{tmp_path}", saved(source, "main.c"), "-o", tmp_path / "run", "-ldl")
    cc("-shared", "-fPIC", ROOT / "test/Runtime/Inputs/mock_hip.c", "-o", tmp_path / "libamdhip64.so")
    environment = {"LD_LIBRARY_PATH": tmp_path}
    done = subprocess.run([tmp_path / "run", tmp_path], env=environment, capture_output=True, text=True)
    (launch,) = bundle["launches"]
    assert done.stdout == f"{launch['kernel']} {launch['grid']} {launch['block']} on 7: 16 32 48\nunloaded\n"


def test_several_headers_share_a_source_of_cpp_whatever_their_names(tmp_path):
    odd = r"""func.func @f(%x: tensor<1x64xf16>) -> tensor<1x8xf16> {
      %w = rlx.param "*/ \"7\\\n??/" : !rlx.weight<8x64, f16>
      %y = rlx.linear %x, %w : (tensor<1x64xf16>, !rlx.weight<8x64, f16>) -> tensor<1x8xf16>
      return %y : tensor<1x8xf16>
    }"""
    compile_to(tmp_path / "odd", "prefix=odd", saved(odd, "odd.mlir"))
    compile_to(tmp_path / "parts", "sites=* rows=1")
    uses = "".join(f"auto {name} = model_{name}_launch;" for name in ("embed", "layer0", "head"))
    source = saved(f'#include "odd/bundle.h"\n#include "parts/bundle.h"\n{uses} auto odd = odd_launch;\n', "all.cpp")
    cc("-std=c++11", *STRICT, "-fsyntax-only", f"-I{tmp_path}", source)
