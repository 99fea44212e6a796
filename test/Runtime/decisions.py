# REQUIRES: slow
# RUN: %pytest %s
"""The decisions of rlx-tune, on a device whose times and outputs are scripted."""

import functools
import json
from pathlib import Path

import pytest
from cases import named
from harness import SCRATCH, assert_near, sites, validate, venn
from mock_cuda import drive, script
from products import compile_bundle, linear, module
from tuning import compile_candidates, journal, new_cache, rows

FUNCTION = linear(1, 256, 512, result="bf16", bias=False)
KEY = ["sm_90.sms128", "matmul_bf16_bf16", "0.8.9"]
FAST, SECOND = "matmul_gemv:r1_w2", "matmul_gemv:r4_w1"
BYTES = 2 * (256 + 256 * 512 + 512)
FLOOR = BYTES / 3350e3
EVIDENCE = Path(SCRATCH.name) / "bundle/evidence.json"
WINNING = {FAST: {"us": [8]}, SECOND: {"us": [9]}}
NOISE = {"us": [10, 13, 9, 15, 11]}


@functools.cache
def compiled():
    """The folder of the candidates, and their plan."""
    folder, plan = compile_candidates("h100-sxm", FUNCTION)
    return folder.rename(EVIDENCE.parent), plan


@pytest.fixture(scope="module")
def default():
    return compiled()[1]["cases"][0]["shapes"][0]["default"]


def tune(scripts, *options, cache=None, status=0, **variables):
    """`scripts` has keywords for `script` by variant, or by variant and shape. The default takes 10 us."""
    folder, plan = compiled()
    [case] = plan["cases"]
    default = case["shapes"][0]["default"]
    for index, shape in enumerate(case["shapes"]):
        for variant, path in shape["candidates"].items():
            own = {"us": [10 if variant == default else 50]} | scripts.get(variant, {})
            script(folder / path, tag=f"{variant}/{index}", **own | scripts.get((variant, index), {}))
    EVIDENCE.unlink(missing_ok=True)
    cache = cache or new_cache()
    done = drive("rlx-tune", folder, f"--cache={cache}", *options, **{"name": "NVIDIA H100 80GB HBM3"} | variables)
    assert done.returncode == status and done.log[-1] == "held 0", done.stderr
    done.cache = cache
    return done


def outcome(scripts, **keywords):
    """Of a run that must save nothing."""
    done = tune(scripts, **keywords)
    assert rows(done.cache) == []
    return journal(done.cache)[-1][3:]


def emitted(cache):
    return compile_bundle("h100-sxm", FUNCTION, f"cache={cache}")[1]["kernels"][0]["variant"]


def measured():
    [measurement] = validate(json.loads(EVIDENCE.read_text()))["measurements"]
    return measurement


@pytest.fixture
def won():
    return tune(WINNING)


def test_plan_has_two_holdouts():
    [case] = compiled()[1]["cases"]
    assert [shape["name"] for shape in case["shapes"]] == ["1x256x512", "1x384x640", "1x448x896"]


def test_winner_is_saved_journalled_printed_and_compiled(won, default):
    assert rows(won.cache) == [[*KEY, FAST, "1.2500", "2"]]
    assert journal(won.cache) == [[*KEY, "installed", FAST, "1.2500", "1x256x512|holdouts=2"]]
    assert (
        won.stdout.splitlines()[1].split()
        == f"1x256x512 {FAST} 8.00 us 1.25x {100 * FLOOR / 8:.1f}% of roofline".split()
    )
    assert not won.stderr
    assert emitted(new_cache()) == default != FAST == emitted(won.cache)


def test_winner_is_evidence_only_for_its_own_library(won):
    assert_near(measured()["measured_us"], 8, 1e-5)
    assert_near(measured()["floor_us"], FLOOR, 1e-9)
    report = venn(module(FUNCTION), f"evidence={EVIDENCE} rows=1")
    assert "These measurements do not count here: rlx on h100-sxm." in json.dumps(report)
    assert sites(report["runs"][0]) == sites(venn(module(FUNCTION), "rows=1")["runs"][0])


def test_samples_alternate_and_rotate_over_the_cache(won, default):
    # The samples alternate in order, and rotate over several times the mock's 1 MiB of cache.
    timed = [line.split()[1:] for line in won.log if line.startswith("timed")]
    start = [tag for tag, _ in timed].index(f"{FAST}/0") - 1
    assert [tag for tag, _ in timed[start : start + 32]] == [f"{name}/0" for name in (default, FAST, FAST, default)] * 8
    assert all(int(copies) * BYTES >= 2 << 20 for tag, copies in timed if tag.endswith("/0"))
    assert sum(tag == "matmul_gemv:r1_w1/0" for tag, _ in timed) == 2, "a hopeless candidate is dropped early"


def test_baseline_is_the_default_whatever_the_cache_holds(won):
    assert compile_candidates("h100-sxm", FUNCTION, f"cache={won.cache} variant={SECOND}")[1] == compiled()[1]


def test_winner_outlasts_a_noisy_run_but_not_a_loss(won, default):
    tune({default: NOISE}, cache=won.cache)
    assert emitted(won.cache) == FAST and not EVIDENCE.exists()
    # A winner that no longer wins is cancelled.
    tune({}, cache=won.cache)
    assert emitted(won.cache) == default
    assert [row[3] for row in journal(won.cache)] == ["installed", "noisy", "default-held"]
    assert journal(won.cache)[-1][-1] == f"1x256x512|replaces {FAST}"


def test_small_gain_holds_the_default():
    assert outcome({FAST: {"us": [9.7]}}) == ["default-held", "-", "1.0309", "1x256x512|"]
    assert_near(measured()["measured_us"], 10, 1e-5)


def test_unsteady_win_holds_the_default():
    assert outcome({FAST: {"us": [5, 5, 5, 12, 12]}})[0] == "default-held"


def test_noisy_default_decides_nothing(default):
    assert outcome(WINNING | {default: NOISE})[0] == "noisy"


def test_noisy_holdout_decides_nothing(default):
    assert outcome(WINNING | {(default, 2): NOISE})[0] == "noisy"


def test_loss_on_a_holdout_rejects_the_winner(default):
    rejected = outcome(WINNING | {(FAST, 2): {"us": [11]}})
    assert rejected == ["rejected-holdout", FAST, "1.2500", "1x256x512|0.91x on 1x448x896"]
    assert default in measured()["source"]


def test_wrong_output_on_a_holdout_rejects_the_winner():
    assert outcome(WINNING | {(FAST, 1): {"fill": 0x3D}}, status=1)[-1] == "1x256x512|wrong on 1x384x640"


def test_wrong_default_is_an_error(default):
    assert outcome(WINNING | {default: {"fill": 0x3D}}, status=1)[0] == "wrong-default"


def test_slow_start_is_not_counted():
    assert rows(tune({FAST: {"us": [30, 30, 30] + [8] * 99}}).cache) == [[*KEY, FAST, "1.2500", "2"]]


@pytest.mark.parametrize(
    "fill",
    named(
        {
            "wrong": 0x3D,
            "writes-nothing": None,
        }
    ),
)
def test_wrong_candidate_is_never_timed(fill):
    done = tune(WINNING | {FAST: {"us": [1], "fill": fill}}, status=1)
    assert [row[3:5] for row in journal(done.cache)] == [["wrong-output", FAST], ["installed", SECOND]]
    assert not any(FAST in line for line in done.log) and "wrong output" in done.stderr


def test_dry_run_writes_nothing():
    done = tune(WINNING, "--dry-run")
    assert f"installed {FAST}" in done.stdout and "nothing was written" in done.stdout
    assert [path.stat().st_size for path in done.cache.parent.iterdir()] == [0] and not EVIDENCE.exists()


def test_other_device_with_the_same_chip_gives_no_evidence():
    # An H200 has the same chip, but not the same roofline.
    done = tune(WINNING, name="NVIDIA H200")
    assert rows(done.cache) and "roofline" not in done.stdout and not EVIDENCE.exists()
    assert "the bundle is for h100-sxm, but this is NVIDIA H200" in done.stderr


@pytest.mark.parametrize(
    "call", ["cuEventRecord", "cuEventSynchronize", "cuEventElapsedTime", "cuGraphLaunch", "cuMemAlloc_v2"]
)
def test_failure_of_the_driver_is_reported(call):
    done = tune(WINNING, status=1, fail=call)
    assert " on 1x256x512: " in done.stderr and f"{call.removesuffix('_v2')} failed" in done.stderr
    assert rows(done.cache) == []


def test_stopped_clock_is_reported(default):
    assert "did not advance" in tune({default: {"us": [0]}}, status=1).stderr


def test_bundle_for_another_chip_is_refused(request):
    folder, plan = compiled()
    request.addfinalizer(lambda: (folder / "tuning.json").write_text(json.dumps(plan)))
    (folder / "tuning.json").write_text(json.dumps(plan | {"chip": "sm_80.sms64"}))
    assert "the bundle is for sm_80.sms64, but NVIDIA H100 80GB HBM3 is sm_90.sms128" in tune({}, status=1).stderr


def test_bundle_without_candidates_is_refused():
    assert "candidates=true" in drive("rlx-tune", compile_bundle("h100-sxm", FUNCTION)[0]).stderr
