# RUN: %python %s
"""A bundle runs through the driver, and the failure of any call is reported and leaks nothing."""

import json
import os
import struct
import subprocess

from harness import saved
from mock_cuda import drive, script
from products import compile_bundle, linear

M, K, N = 2, 2048, 3
folder, bundle = compile_bundle("h100-sxm", linear(M, K, N, "f32", "f32", bias=False), "keep-ir=true")
assert bundle["scratch_bytes"] and len(bundle["launches"]) == 2
x = [[(i + 3 * k) % 7 - 3 for k in range(K)] for i in range(M)]
w = [[(j * k) % 5 - 2 for k in range(K)] for j in range(N)]


def given(name, matrix):
    values = [value for row in matrix for value in row]
    return f"{name}={saved(struct.pack(f'{len(values)}f', *values))}"


COMMAND = ["rlx-test-bundle", folder, given("arg0", x), given("w", w)]


def refusal(*command, **variables):
    done = drive(*command, **variables)
    assert done.returncode == 1 and not done.stdout, done
    return done.stderr


message = refusal(*COMMAND)
assert "cuModuleLoadDataEx failed with CUDA_ERROR_INVALID_PTX" in message and "ptxas fatal: no script" in message
assert bundle["kernels"][0]["name"] in message

script(folder, emulated=True)
done = drive(*COMMAND, text=False)
assert done.returncode == 0, done.stderr
expected = [sum(a * b for a, b in zip(row, column, strict=True)) for row in x for column in w]
assert list(struct.unpack(f"{M * N}f", done.stdout)) == expected
assert done.log.count("cuGraphLaunch") == 1 and done.log[-1] == "held 0"

script(folder)
for number, call in enumerate(done.log[:-1], 1):
    failed = drive(*COMMAND, fail=number)
    if number <= done.log.index("cuMemcpyDtoH_v2") + 1:
        assert failed.returncode == 1 and not failed.stdout, call
        assert f"{call.removesuffix('_v2')} failed with CUDA_ERROR_UNKNOWN (as scripted)" in failed.stderr, call
    else:
        assert failed.returncode == 0, call
    frees = any(word in call for word in ("Destroy", "Free", "Unload", "Release"))
    assert failed.log[-1] == f"held {int(frees)}", (number, call, failed.log[-1])

assert "no GPU can be used: cuInit failed" in refusal(*COMMAND, fail="cuInit")
assert f"w takes {4 * N * K} bytes, but {4 * K} were given" in refusal(*COMMAND[:3], given("w", w[:1]))

# The loader stops at a library that is no library, whatever the machine has.
broken = os.environ | {"LD_LIBRARY_PATH": str(saved("not a library", "libcuda.so.1").parent)}
done = subprocess.run(COMMAND, capture_output=True, text=True, env=broken)
assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
assert "no GPU can be used: the NVIDIA driver is not installed" in done.stderr


def damaged(change):
    copy = json.loads(json.dumps(bundle))
    change(copy)
    (folder / "bundle.json").write_text(json.dumps(copy, indent=1))
    return refusal(*COMMAND)


for change, words in [
    (lambda b: b.update(schema="rlx.bundle/2"), 'bundle.json:2:2: schema: expected "rlx.bundle/1"'),
    (lambda b: b["launches"][0]["arguments"].append(len(b["buffers"])), "launches[0].arguments[3]: expected an"),
    (lambda b: b["launches"][1].update(kernel="other"), "launches[1].kernel: expected the name of one"),
    (lambda b: b["launches"][0].update(grid=[1, 0, 1]), "launches[0].grid[1]: expected an integer from 1"),
    (lambda b: b["launches"][0].update(block=[32, 2, 1]), "launches[0].block: expected [threads, 1, 1]"),
    (lambda b: b.update(scratch_bytes=b["scratch_bytes"] - 1), "ends beyond scratch_bytes"),
    (lambda b: b.update(results=[-1]), "results[0]: expected an integer"),
    (lambda b: b.pop("launches"), "launches: missing"),
    (lambda b: b["buffers"][0].update(kind="constant", values=[1]), "a number for every four bytes"),
    (lambda b: b["kernels"][0].update(file="../a.ptx"), "expected a path within the bundle"),
    (lambda b: b["kernels"][0].update(file="absent.ptx"), "absent.ptx"),
    (lambda b: b["kernels"][0].update(file=None), "a call of a library"),
    (lambda b: (b["kernels"][0].update(file=None), b["launches"][0].update(ranks=2)), "a collective"),
]:
    assert words in (message := damaged(change)), message
