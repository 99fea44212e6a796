# RUN: %pytest %s
"""The family of examples/family, which the guide to writing a kernel builds, is emulated, compiled and tuned."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from frozen import timings
from harness import ROOT, run, saved
from layers import experts, function, rows
from products import emulate, linear, module
from tuning import new_cache

PLUGIN = f"--load-pass-plugin={next(Path(os.environ['RLX_BUILD']).rglob('WarpDot.so'))}"
VARIANT = "matmul_warp_dot:w4"
CAPPED = function(
    {"x": rows(96), "w": "tensor<50x96xf32>"},
    f"%y = rlx.linear %x, %w -> {rows(50)}",
    "%out = rlx.softcap %y {cap = 0.5}",
)


@pytest.mark.parametrize("device", ("sm_90", "gfx942", "gfx1100", "metal-m4"))
def test_it_gets_formats_fusion_experts_and_ragged_batches_for_free(device):
    functions = [linear("?", 128, 50, "int4<group = 32>"), CAPPED, experts(4, 2, 32, 16)]
    options = [PLUGIN, f"--variant={VARIANT}", "--fuse", "--rows=5", "--max-rows=8"]
    for launches in emulate(device, functions, *options, tolerance=2e-5):
        assert any(launch["kernel"].startswith("warp_dot") for launch in launches)


def test_its_rules_are_enforced():
    model = module(linear(100, 64, 64))
    assert "needs 1 to 8 warps" in run(model, PLUGIN, "--rlx-lower=variant=matmul_warp_dot:w9").stderr
    assert "takes at most 64 tokens" in run(model, PLUGIN, f"--rlx-lower=variant={VARIANT}").stderr


def test_it_is_tuned_by_a_tuner_that_lacks_it(tmp_path):
    model, cache = module(linear(4, 256, 256)), new_cache()

    def compile_variant(options=""):
        done = run(model, PLUGIN, "-o", os.devnull, f"--rlx-compile=output={tmp_path} cache={cache} {options}")
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "bundle.json").read_text())["kernels"][0]["variant"]

    assert compile_variant("candidates=true") != VARIANT
    samples = saved(timings(json.loads((tmp_path / "tuning.json").read_text()), winner=VARIANT), "samples.csv")
    subprocess.run(["rlx-tune", tmp_path, f"--cache={cache}", f"--timings={samples}"], check=True)
    assert compile_variant() == VARIANT


def test_the_guide_shows_its_code():
    guide = (ROOT / "docs/guides/writing-a-kernel.md").read_text().split("## A GEMM family")[1]
    source = "".join((ROOT / "examples/family/WarpDot.cpp").read_text().split())
    blocks = [block.split("```")[0] for block in guide.split("```cpp")[1:]]
    assert blocks and all("".join(block.split()) in source for block in blocks)
