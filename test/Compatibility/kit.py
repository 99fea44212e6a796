# REQUIRES: oracle
# Python cannot load a mock that needs the runtime of a sanitizer.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""bench/gpu checks and times what a frozen kit lists."""

import os
import shutil

from frozen import thaw
from harness import ROOT
from mock_cuda import drive, script

PROGRAM = """
import pathlib, sys, torch
sys.path.insert(0, sys.argv[1])
from gpu_bench import driver, main, probes, timings
gpu = driver.Driver()
class Scripted:
    device, cache_bytes, get_stream = "cpu", 1000, lambda self: 0
    def time(self, *rivals):
        rivals[0][0]()
        gpu.synchronize()
        return [8, 6][: len(rivals)]
probes.PROBES, timings.find_clock = [], Scripted
sys.exit(main.run(pathlib.Path(sys.argv[2]), gpu))
"""


def test_frozen_kit_is_checked_and_timed():
    kit = thaw()
    script(kit / "bundle", emulated=True)
    for folder in ["checks/product", "timings/product", "timings/step"]:
        shutil.copytree(kit / "bundle", kit / folder)
    oracle = ["env", "CUDA_VISIBLE_DEVICES=", os.environ["RLX_ORACLE"]]
    done = drive(*oracle, "-c", PROGRAM, ROOT / "bench", kit, unified=1, name="NVIDIA H100")
    assert done.returncode == 0, (done.stdout, done.stderr)
    for words in ["1 of 1 passed", "the aim of 60% is met", "decode step of product", "25.0% of its bound on h100-sxm"]:
        assert words in done.stdout, (words, done.stdout)
