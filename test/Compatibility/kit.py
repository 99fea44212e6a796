# REQUIRES: oracle
# Python cannot load a mock that needs the runtime of a sanitizer.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""bench/gpu checks and times what a frozen kit lists."""

import os
import shutil

import pytest
from frozen import thaw
from harness import ROOT
from mock_cuda import drive, script

SAMPLES = {
    "kit.json": ["decode step of product", "25.0% of its bound on h100-sxm"],
    "kit-2.json": ["100.0% of the speed of product; the aim of 230% is MISSED"],
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_frozen_kit_is_checked_and_timed(sample):
    kit = thaw()
    (kit / sample).rename(kit / "kit.json")
    script(kit / "bundle", emulated=True)
    for folder in ["checks/product", "timings/product", "timings/step"]:
        shutil.copytree(kit / "bundle", kit / folder)
    oracle = ["env", "CUDA_VISIBLE_DEVICES=", os.environ["RLX_ORACLE"]]
    done = drive(*oracle, ROOT / "test/utils/scripted_kit.py", kit, unified=1, name="NVIDIA H100")
    assert done.returncode == 0, (done.stdout, done.stderr)
    for words in ["1 of 1 passed", "the aim of 60% is met", *SAMPLES[sample]]:
        assert words in done.stdout, (words, done.stdout)
