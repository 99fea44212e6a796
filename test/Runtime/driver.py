# RUN: %pytest %s
"""A bundle runs through the driver, and the failure of any call is reported and leaks nothing."""

import json
import os
import shutil
import struct
import subprocess
from functools import cache

import pytest
from cases import named
from harness import saved
from mock_cuda import drive, script
from products import compile_bundle, linear

M, K, N = 2, 2048, 3
X = [[(i + 3 * k) % 7 - 3 for k in range(K)] for i in range(M)]
W = [[(j * k) % 5 - 2 for k in range(K)] for j in range(N)]


def given(name, matrix):
    values = [value for row in matrix for value in row]
    return f"{name}={saved(struct.pack(f'{len(values)}f', *values))}"


@cache
def compiled():
    folder, bundle = compile_bundle("h100-sxm", linear(M, K, N, "f32", "f32", bias=False), "keep-ir=true")
    assert bundle["scratch_bytes"] and len(bundle["launches"]) == 2
    return folder, bundle


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(compiled()[0], tmp_path / "bundle")


@pytest.fixture
def command(folder):
    return ["rlx-test-bundle", folder, given("arg0", X), given("w", W)]


def refusal(*command, **variables):
    done = drive(*command, **variables)
    assert done.returncode == 1 and not done.stdout, done
    return done.stderr


def test_kernel_that_does_not_load_is_named(command):
    _, bundle = compiled()
    message = refusal(*command)
    assert "cuModuleLoadDataEx failed with CUDA_ERROR_INVALID_PTX" in message and "ptxas fatal: no script" in message
    assert bundle["kernels"][0]["name"] in message and "its PTX 8.0 needs driver 525 (CUDA 12.0) or later" in message


def test_bundle_computes_its_product_in_one_graph(folder, command):
    script(folder, emulated=True)
    done = drive(*command, text=False)
    assert done.returncode == 0, done.stderr
    expected = [sum(a * b for a, b in zip(row, column, strict=True)) for row in X for column in W]
    assert list(struct.unpack(f"{M * N}f", done.stdout)) == expected
    assert done.log.count("cuGraphLaunch") == 1 and done.log[-1] == "held 0"


def test_failure_of_each_call_is_reported_and_leaks_nothing(folder, command):
    script(folder, emulated=True)
    done = drive(*command, text=False)
    assert done.returncode == 0, done.stderr
    script(folder)
    for number, call in enumerate(done.log[:-1], 1):
        failed = drive(*command, fail=number)
        if number <= done.log.index("cuMemcpyDtoH_v2") + 1:
            assert failed.returncode == 1 and not failed.stdout, call
            assert f"{call.removesuffix('_v2')} failed with CUDA_ERROR_UNKNOWN (as scripted)" in failed.stderr
        else:
            assert failed.returncode == 0, call
        frees = any(word in call for word in ("Destroy", "Free", "Unload", "Release"))
        assert failed.log[-1] == f"held {int(frees)}", (number, call, failed.log[-1])


def test_machine_without_a_gpu_is_reported(folder, command):
    script(folder)
    assert "no GPU can be used: cuInit failed" in refusal(*command, fail="cuInit")


def test_input_of_the_wrong_size_is_refused(folder, command):
    script(folder)
    assert f"w takes {4 * N * K} bytes, but {4 * K} were given" in refusal(*command[:3], given("w", W[:1]))


def test_missing_driver_is_reported(command):
    # The loader stops at a library that is no library, whatever the machine has.
    broken = os.environ | {"LD_LIBRARY_PATH": str(saved("not a library", "libcuda.so.1").parent)}
    done = subprocess.run(command, capture_output=True, text=True, env=broken)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    assert "no GPU can be used: the NVIDIA driver is not installed" in done.stderr


@pytest.mark.parametrize(
    "change, words",
    named(
        {
            "newer-schema": (
                lambda b: b.update(schema="rlx.bundle/3"),
                'bundle.json:2:2: schema: expected "rlx.bundle/1"',
            ),
            "unknown-requirement": (
                lambda b: b.update(schema="rlx.bundle/2", requires=["clusters"]),
                "requires[0]: unknown value 'clusters'",
            ),
            "unknown-buffer": (
                lambda b: b["launches"][0]["arguments"].append(len(b["buffers"])),
                "launches[0].arguments[3]: expected an",
            ),
            "unknown-kernel": (
                lambda b: b["launches"][1].update(kernel="other"),
                "launches[1].kernel: expected the name of one",
            ),
            "empty-grid": (
                lambda b: b["launches"][0].update(grid=[1, 0, 1]),
                "launches[0].grid[1]: expected an integer from 1",
            ),
            "block-of-two-dimensions": (
                lambda b: b["launches"][0].update(block=[32, 2, 1]),
                "launches[0].block: expected [threads, 1, 1]",
            ),
            "short-scratch": (lambda b: b.update(scratch_bytes=b["scratch_bytes"] - 1), "ends beyond scratch_bytes"),
            "negative-result": (lambda b: b.update(results=[-1]), "results[0]: expected an integer"),
            "no-launches": (lambda b: b.pop("launches"), "launches: missing"),
            "short-constant": (
                lambda b: b["buffers"][0].update(kind="constant", values=[1]),
                "a number for every four bytes",
            ),
            "path-outside": (lambda b: b["kernels"][0].update(file="../a.ptx"), "expected a path within the bundle"),
            "missing-file": (lambda b: b["kernels"][0].update(file="absent.ptx"), "absent.ptx"),
            "library-call": (lambda b: b["kernels"][0].update(file=None), "a call of a library"),
            "collective": (
                lambda b: (b["kernels"][0].update(file=None), b["launches"][0].update(ranks=2)),
                "a collective",
            ),
        }
    ),
)
def test_damaged_bundle_is_refused(folder, command, change, words):
    script(folder)
    bundle = json.loads(json.dumps(compiled()[1]))
    change(bundle)
    (folder / "bundle.json").write_text(json.dumps(bundle, indent=1))
    assert words in refusal(*command)
