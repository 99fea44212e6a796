# REQUIRES: slow
# RUN: %pytest %s
"""Every seed is accepted, and a short run from a fixed random seed finds nothing."""

import subprocess

import pytest
import seeds
from harness import ROOT


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_every_source_of_the_dictionary_exists(target):
    _, sources = seeds.TARGETS[target]
    assert not [pattern for pattern in sources if not seeds.read(ROOT, pattern)]


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_every_seed_is_accepted(target, tmp_path):
    paths, command = seeds.write(target, tmp_path)
    done = subprocess.run([*command, "--verdicts", *paths], capture_output=True, text=True, errors="replace")
    assert done.stdout.splitlines() == ["accepted"] * len(paths), done.stderr[-3000:]


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_short_run_finds_nothing(target, tmp_path):
    paths, command = seeds.write(target, tmp_path)
    # The first folder is also where libFuzzer adds inputs.
    options = ["--verdicts", "-seed=1", "-runs=1000", "-reload=0", tmp_path / "seeds"]
    done = subprocess.run([*command, *options], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    mutants = done.stdout.splitlines()[len(paths) + 2 :]
    assert 0 < mutants.count("accepted") < len(mutants)
