# RUN: %pytest %s
"""Nemotron-3.5-Lightning against the Kernel Venn of Metrale/metrale-inference, kernels/circuits/venn @ 2150661."""

import pytest
from harness import EXAMPLES, assert_near, saved, venn

STEPS = {("decode", 1): 10190.2, ("multi_seq", 16): 49862.6, ("multi_seq", 128): 134307.6, ("verify", 2): 13197.4}
STEPS["draft", 1] = 1756.0
FLAGS = {("moe", 128): 471689.6, ("moe", 16): 30698.5, ("moe", 2): 1246.2, ("qkv", 128): 75810.1, ("qkv", 16): 8954.0}
FLAGS |= {("mamba", 128): 454071.5, ("mamba", 16): 53630.5, ("mamba", 2): 3962.8}

DEVICE = """
schema = "rlx.device/1"
name = "measured-gb10"
arch = "sm_121"
library = "library.toml"
bandwidth_gbps = 249
peak_tflops = { bf16 = 123.7, fp8 = 243.6, fp4 = 490.8 }
"""
LIBRARY = """
schema = "rlx.library/1"
name = "loops"
version = "1"
per_row = [
  { sites = "moe.*", source = "moe" },
  { sites = "mamba.*", source = "mamba" },
  { sites = "attn.{q,k,v}", modes = "multi_seq", rows_above = 8, source = "qkv" },
]
"""


@pytest.fixture(scope="module")
def report():
    device = saved(DEVICE, "device.toml")
    (device.parent / "library.toml").write_text(LIBRARY)
    return venn(EXAMPLES / "nemotron-3.5-lightning", f"device={device} cost=bound modes=decode,multi_seq,verify,draft")


@pytest.fixture(scope="module")
def steps(report):
    return {(run["mode"], run["rows"]): run["total_us"] for run in report["runs"]}


@pytest.fixture(scope="module")
def flags(report):
    return {(flag["source"], flag["rows"]): flag["added_us"] for flag in report["flags"]}


def assert_published(found, time):
    print(f"{found:.1f} against {time}: {100 * (found / time - 1):+.2f}%")
    assert_near(found, time, 0.02)


def test_the_steps_and_flags_are_the_published_ones(steps, flags):
    assert steps.keys() == STEPS.keys()
    assert flags.keys() == FLAGS.keys()


@pytest.mark.parametrize("mode, rows", STEPS)
def test_a_step_takes_the_published_time(steps, mode, rows):
    assert_published(steps[mode, rows], STEPS[mode, rows])


@pytest.mark.parametrize("source, rows", FLAGS)
def test_a_loop_over_rows_adds_the_published_time(flags, source, rows):
    assert_published(flags[source, rows], FLAGS[source, rows])
