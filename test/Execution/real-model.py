# REQUIRES: oracle, hub
# RUN: %pytest %s
"""Real weights give transformers' 16 greedy tokens."""

import os
import subprocess
from pathlib import Path

import pytest
from running import rlx_run


@pytest.fixture(scope="module")
def generated():
    """The model's folder, a prompt, and transformers' tokens."""
    command = [os.environ["RLX_ORACLE"], Path(__file__).parent / "Inputs/generate.py", os.environ["RLX_REAL_MODEL"]]
    return subprocess.check_output(command, text=True).splitlines()


def test_cpu_generates_the_same_tokens(generated):
    folder, prompt, expected = generated
    done = rlx_run(folder, f"--tokens={prompt}", "--generate=16")
    assert expected.count(",") == 15 and done.stdout == expected + "\n", done.stderr


def test_kernels_give_the_prefill_and_one_step_of_decode(generated):
    folder, prompt, expected = generated
    done = rlx_run(folder, f"--tokens={prompt}", "--generate=2", "--on=emulator")
    assert done.stdout.strip().split(",") == expected.split(",")[:2], done.stderr
