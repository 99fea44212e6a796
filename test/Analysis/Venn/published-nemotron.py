# RUN: %python %s
"""Nemotron-3.5-Lightning against the Kernel Venn of Metrale/metrale-inference, kernels/circuits/venn @ 2150661."""

from pathlib import Path

from harness import EXAMPLES, SCRATCH, assert_near, venn

STEPS = {("decode", 1): 10190.2, ("multi_seq", 16): 49862.6, ("multi_seq", 128): 134307.6, ("verify", 2): 13197.4}
STEPS["draft", 1] = 1756.0
FLAGS = {("moe", 128): 471689.6, ("moe", 16): 30698.5, ("moe", 2): 1246.2, ("qkv", 128): 75810.1, ("qkv", 16): 8954.0}
FLAGS |= {("mamba", 128): 454071.5, ("mamba", 16): 53630.5, ("mamba", 2): 3962.8}

device = Path(SCRATCH.name) / "device.toml"
device.write_text("""
schema = "rlx.device/1"
name = "measured-gb10"
arch = "sm_121"
library = "library.toml"
bandwidth_gbps = 249
peak_tflops = { bf16 = 123.7, fp8 = 243.6, fp4 = 490.8 }
""")
(device.parent / "library.toml").write_text("""
schema = "rlx.library/1"
name = "loops"
version = "1"
per_row = [
  { sites = "moe.*", source = "moe" },
  { sites = "mamba.*", source = "mamba" },
  { sites = "attn.{q,k,v}", modes = "multi_seq", rows_above = 8, source = "qkv" },
]
""")

report = venn(EXAMPLES / "nemotron-3.5-lightning", f"device={device} cost=bound modes=decode,multi_seq,verify,draft")
for found, expected in [
    ({(run["mode"], run["rows"]): run["total_us"] for run in report["runs"]}, STEPS),
    ({(flag["source"], flag["rows"]): flag["added_us"] for flag in report["flags"]}, FLAGS),
]:
    assert found.keys() == expected.keys(), found
    for key, time in expected.items():
        print(key, f"{found[key]:.1f} against {time}: {100 * (found[key] / time - 1):+.2f}%")
        assert_near(found[key], time, 0.02, key)
