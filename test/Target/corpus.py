# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""Every op of every real config gets its kernels. bench/corpus.py also emits them, for each target and mode."""

import os

import pytest
from harness import SHARED, run

MODELS = [path.parent for part in ("configs", "recent") for path in sorted((SHARED / part).glob("*/config.json"))]
RUNS = [f"device={device} {mode}" for device in ("sm_90", "gfx942", "metal-m4") for mode in ("rows=1", "modes=prefill")]


def test_the_corpus_is_whole():
    assert len(MODELS) >= 90


@pytest.mark.parametrize("index", range(len(MODELS)), ids=[model.name for model in MODELS])
def test_no_op_is_left(index):
    done = run(MODELS[index], "-o", os.devnull, f"--rlx-lower={RUNS[index % len(RUNS)]} stop-after=kernels")
    assert done.returncode == 0 and "remark" not in done.stderr, done.stderr
