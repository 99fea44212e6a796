# REQUIRES: slow
# RUN: %python %s
"""Every seed is accepted, and a short run from a fixed random seed finds nothing."""

import subprocess
from pathlib import Path

import seeds
from harness import SCRATCH

for target in seeds.TARGETS:
    folder = Path(SCRATCH.name) / target
    paths, command = seeds.write(target, folder)
    done = subprocess.run([*command, "--verdicts", *paths], capture_output=True, text=True, errors="replace")
    assert done.stdout.splitlines() == ["accepted"] * len(paths), (target, done.stdout, done.stderr[-3000:])

    # The first folder is also where libFuzzer adds inputs.
    options = ["--verdicts", "-seed=1", "-runs=1000", "-reload=0", folder / "seeds"]
    done = subprocess.run([*command, *options], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, (target, done.stderr[-5000:])
    mutants = done.stdout.splitlines()[len(paths) + 2 :]
    assert 0 < mutants.count("accepted") < len(mutants), target
