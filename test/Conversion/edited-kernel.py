# RUN: %pytest %s
"""A kernel's IR is dumped, edited, run on the emulator and lowered again."""

import os
import subprocess

import pytest
from harness import run, saved
from products import module

MODEL = module(
    """(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
      %y = rlx.scale %x {factor = 3.0} : (tensor<4x64xf32>) -> tensor<4x64xf32>
      return %y : tensor<4x64xf32>
    }"""
)
THREE = "3.000000e+00"


def dump(device="sm_90"):
    done = run(MODEL, f"--rlx-lower=device={device} stop-after=kernels")
    assert THREE in done.stdout, done.stderr
    return done.stdout


def emulate(kernels, device="sm_90", model=MODEL):
    command = ["rlx-emulate", model, f"--device={device}", f"--kernels={saved(kernels, 'edited.mlir')}"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("device", ("sm_90", "gfx942", "metal-m4"))
def test_the_emulator_runs_the_edit(device):
    assert emulate(dump(device), device).returncode == 0
    edited = dump(device).replace(THREE, "4.5")
    assert "differ from the reference" in emulate(edited, device).stderr
    assert emulate(edited, device, saved(MODEL.read_text().replace("3.0", "4.5"), "model.mlir")).returncode == 0


def test_the_bundle_has_the_edit(tmp_path):
    done = run(saved(dump().replace(THREE, "4.5"), "edited.mlir"), "-o", os.devnull, f"--rlx-compile=output={tmp_path}")
    assert done.returncode == 0, done.stderr
    [code] = tmp_path.glob("*.ptx")
    assert "0f40900000" in code.read_text()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda _: MODEL.read_text(), "there is no kernel here"),
        (lambda text: text.replace("@rows_", "@other_"), "no function launches @other_"),
        (lambda text: text.replace("rlx_gpu.threads = ", "rlx_gpu.threads = 1"), "must stay as they were"),
    ],
)
def test_an_edit_that_cannot_run_is_refused(edit, message):
    done = emulate(edit(dump()))
    assert done.returncode == 1 and message in done.stderr, done.stderr
