"""One sample of each stored format. A sample is never edited: a new version of its format gets a new one."""

import shutil
import tempfile
from pathlib import Path

from harness import ROOT, SCRATCH

FROZEN = ROOT / "test/Compatibility/Inputs"
FAST = "matmul_tiled:32x32x32_t2x2_b16x16"


def thaw():
    """A copy of the samples, which a tool may write to."""
    return Path(shutil.copytree(FROZEN, Path(tempfile.mkdtemp(dir=SCRATCH.name)) / "samples"))


def timings(plan, fast=8, winner=FAST):
    """For rlx-tune: the default takes 10 microseconds on each shape, and `winner` takes `fast`."""
    shapes = plan["cases"][0]["shapes"]
    times = [(it["candidates"][name], us) for it in shapes for name, us in [(it["default"], 10), (winner, fast)]]
    return "bundle,time_us,error\n" + "".join(f"{folder},{us},0\n" * 5 for folder, us in times)
