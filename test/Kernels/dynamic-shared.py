# RUN: %pytest %s
"""A kernel gets as much shared memory as its device has, and asks for it beyond 48 KiB."""

import struct

import pytest
from harness import run, saved
from mock_cuda import drive, script
from products import compile_bundle, emulate, linear, module

LARGE = "matmul_mma:128x128x64_w2x4_s4"
# Four stages, each of two tiles of 128 x 64 values of two bytes.
BYTES = 4 * 2 * 128 * 64 * 2
PRODUCT = linear(128, 256, 128, bias=False)


def test_the_emulator_runs_it():
    [launches] = emulate("sm_90", [PRODUCT], f"--variant={LARGE}", tolerance=1e-2)
    assert launches[0]["variant"] == LARGE


def test_the_launch_asks_for_it():
    folder, bundle = compile_bundle("sm_90", PRODUCT, f"variant={LARGE} keep-ir=true")
    kernel = bundle["kernels"][0]
    assert (bundle["schema"], bundle["requires"]) == ("rlx.bundle/2", ["dynamic_shared"])
    assert kernel["dynamic_shared_bytes"] == kernel["shared_bytes"] == BYTES
    assert ".extern .shared" in (folder / kernel["file"]).read_text()

    script(folder, emulated=True)
    one, two = (saved(bits * 128 * 256) for bits in (b"\x80\x3f", b"\x00\x40"))
    done = drive("rlx-test-bundle", folder, f"arg0={one}", f"w={two}", text=False)
    assert done.returncode == 0 and "cuFuncSetAttribute" in done.log, done.stderr
    assert done.stdout == struct.pack("f", 512) * 128 * 128


# From the table of compute capabilities in NVIDIA's programming guide.
@pytest.mark.parametrize("arch", ["sm_89", "sm_120"])
def test_a_smaller_device_refuses_it(arch):
    done = run(module(PRODUCT), f"--rlx-lower=device={arch} variant={LARGE} stop-after=kernels")
    assert done.returncode == 0 and LARGE not in done.stdout
    assert "needs 128 KiB of shared memory; the limit is 99" in done.stderr
