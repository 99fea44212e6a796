# RUN: %pytest %s
"""The functions in the tour of the dialect are real IR."""

import re

import pytest
from harness import ROOT, run, saved

TOUR = ROOT / "docs/guides/dialect-tour.md"


def list_functions():
    """The blocks that hold a function, by the line on which they start."""
    text = TOUR.read_text() if TOUR.exists() else ""
    blocks = re.finditer(r"```mlir\n(.*?)```", text, re.DOTALL)
    return {text.count("\n", 0, block.start()) + 1: block[1] for block in blocks if "func.func" in block[1]}


def test_tour_shows_a_function():
    assert list_functions()


@pytest.mark.parametrize("line", list_functions(), ids="line-{}".format)
def test_block_parses(line):
    done = run(saved(list_functions()[line], "block.mlir"))
    assert done.returncode == 0, done.stderr
