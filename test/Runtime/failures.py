# RUN: %pytest %s
"""A candidate that faults or hangs costs only its own result."""

import functools
import shutil

import pytest
from cases import named
from layers import function
from mock_cuda import drive, script
from tuning import compile_candidates, journal, keep_candidates, new_cache, rows, shapes

# Two cases, which offer the same variants.
FUNCTION = function(
    {"x": "tensor<1x32xbf16>", "v": "tensor<32x32xbf16>", "y": "tensor<1x64xbf16>", "w": "tensor<32x64xbf16>"},
    "%out0 = rlx.linear %x, %v -> tensor<1x32xbf16>",
    "%out1 = rlx.linear %y, %w -> tensor<1x32xbf16>",
)
FAULT, HANG = "CUDA_ERROR_ILLEGAL_ADDRESS", "it did not finish within 1500 ms"


@functools.cache
def compiled():
    """The folder, the plan, and three challengers in the order that they are run."""
    folder, plan = compile_candidates("h100-sxm", FUNCTION)
    return folder, plan, keep_candidates(folder, plan, 3)


def tune(tmp_path, variant, shape=0, **failure):
    """The first challenger wins, unless it is `variant`, which fails on that shape of the first case."""
    folder, plan, challengers = compiled()
    folder = shutil.copytree(folder, tmp_path / "bundle")
    for index, own in enumerate(shapes(plan)):
        for name, path in own["candidates"].items():
            us = 500 + 100 * (challengers.index(name) if name in challengers else 5)
            script(
                folder / path, us=[us], tag=f"{name}/{index}", **failure if (name, index) == (variant, shape) else {}
            )
    cache = new_cache()
    limit = ["--time-limit=1500"] * ("hang" in failure)
    done = drive("rlx-tune", folder, f"--cache={cache}", *limit, name="H100")
    assert done.returncode == 1 and "error: candidates that failed: 1" in done.stderr, done.stderr
    assert done.log.count("cuInit") == 2
    return done, journal(cache), [row[3] for row in rows(cache)]


@pytest.mark.parametrize(
    "failure, cause",
    named(
        {
            "fault-when-checked": ({"fault": 0}, FAULT),
            "fault-when-timed": ({"fault": 5}, FAULT),
            "hang-when-checked": ({"hang": 0}, HANG),
            "hang-when-timed": ({"hang": 6}, HANG),
        }
    ),
)
def test_earlier_and_later_results_are_kept(tmp_path, failure, cause):
    first, second, third = compiled()[2]
    done, lines, winners = tune(tmp_path, second, **failure)
    assert [line[3:5] for line in lines] == [["failed", second], ["installed", first], ["installed", first]]
    assert cause in lines[0][-1] and cause in done.stderr and winners == [first, first]
    # The others are timed once each, in full.
    counts = [sum(line.startswith(f"timed {name}/0 ") for line in done.log) for name in (first, third)]
    assert counts == [19, 19]


def test_winner_that_faults_on_a_holdout_is_rejected(tmp_path):
    first = compiled()[2][0]
    _, lines, winners = tune(tmp_path, first, shape=1, fault=0)
    assert [line[3] for line in lines] == ["failed", "rejected-holdout", "installed"] and winners == [first]


@pytest.mark.parametrize("role", ["default", "reference"])
def test_baseline_that_faults_costs_only_its_case(tmp_path, role):
    baseline = shapes(compiled()[1])[0][role]
    _, lines, winners = tune(tmp_path, baseline, fault=0)
    assert [line[3] for line in lines] == ["failed", "unmeasured", "installed"]
    assert lines[0][4] == baseline and len(winners) == 1


def test_time_limit_of_zero_is_refused():
    assert "--time-limit must be at least 1" in drive("rlx-tune", compiled()[0], "--time-limit=0").stderr
