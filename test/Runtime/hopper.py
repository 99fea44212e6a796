# RUN: %pytest %s
"""A bundle with tensor maps and dependent launches runs through the driver."""

import json
import shutil
import struct
from functools import cache

import pytest
from harness import EXAMPLES, saved
from mock_cuda import drive, script
from products import compile_bundle, linear

M, K, N = 20, 1024, 24
X = [[(i + 3 * k) % 7 - 3 for k in range(K)] for i in range(M)]
W = [[(j * k) % 5 - 2 for k in range(K)] for j in range(N)]


@cache
def compiled():
    return compile_bundle("h100-sxm", linear(M, K, N, "f16", "f16", bias=False), "keep-ir=true")


@pytest.fixture
def command(tmp_path):
    folder = shutil.copytree(compiled()[0], tmp_path / "bundle")
    script(folder, emulated=True)
    given = [(name, sum(matrix, [])) for name, matrix in [("arg0", X), ("w", W)]]
    return ["rlx-test-bundle", folder, *(f"{name}={saved(struct.pack(f'{len(own)}e', *own))}" for name, own in given)]


def test_the_product_is_right_and_only_later_launches_start_early(command):
    assert "tensor_maps" in compiled()[1]["requires"]
    done = drive(*command, text=False)
    assert done.returncode == 0, done.stderr
    assert list(struct.unpack(f"{M * N}f", done.stdout)) == [sum(map(int.__mul__, x, w)) for x in X for w in W]
    calls = [call for call in done.log if "Launch" in call or "TensorMap" in call]
    assert calls[:4] == [*["cuTensorMapEncodeTiled"] * 2, "cuLaunchKernel", "cuLaunchKernelEx"]


def test_a_map_that_the_driver_refuses_names_its_kernel(command):
    done = drive(*command, fail="cuTensorMapEncodeTiled")
    assert done.returncode == 1 and f"cannot give {compiled()[1]['kernels'][0]['name']} its tensor maps" in done.stderr


@pytest.mark.parametrize(
    "change, words",
    [
        ({"argument": 9}, "expected a buffer for each tensor map of the kernel"),
        ({"box_rows": 257}, "tensor_maps[0].box_rows: expected an integer from 1 to 256"),
        ({"swizzle_bytes": 32}, "tensor_maps[0].swizzle_bytes: expected the bytes of a row of the box"),
    ],
)
def test_a_damaged_map_is_refused(command, change, words):
    bundle = json.loads(json.dumps(compiled()[1]))
    bundle["kernels"][0]["tensor_maps"][0] |= change
    (command[1] / "bundle.json").write_text(json.dumps(bundle, indent=1))
    done = drive(*command)
    assert done.returncode == 1 and words in done.stderr


def test_the_pins_of_the_upgrade_notes_give_a_bundle_of_version_1():
    pins = "variant=matmul_mma:128x128x32_w2x4_s3,attention_wmma"
    assert pins in (EXAMPLES.parent / "docs/compatibility.md").read_text()
    _, bundle = compile_bundle("h100-sxm", EXAMPLES / "llama-3.1-8b", f"modes=prefill {pins}")
    assert bundle["schema"] == "rlx.bundle/1"
