# REQUIRES: slow
# RUN: %python %s
"""The decisions of rlx-tune, on a device whose times and outputs are scripted."""

import json

from harness import assert_near, sites, validate, venn
from mock_cuda import drive, script
from products import compile_bundle, linear, module
from tuning import compile_candidates, journal, new_cache, rows

FUNCTION = linear(1, 256, 512, result="bf16", bias=False)
folder, plan = compile_candidates("h100-sxm", FUNCTION)
[case] = plan["cases"]
SHAPES = [shape["name"] for shape in case["shapes"]]
assert SHAPES == ["1x256x512", "1x384x640", "1x448x896"], SHAPES
KEY = ["sm_90.sms128", "matmul_bf16_bf16", "0.8.9"]
DEFAULT, FAST, SECOND = case["shapes"][0]["default"], "matmul_gemv:r1_w2", "matmul_gemv:r4_w1"
BYTES = 2 * (256 + 256 * 512 + 512)
FLOOR = BYTES / 3350e3
EVIDENCE = folder / "evidence.json"


def tune(scripts, *options, cache=None, status=0, **variables):
    """`scripts` has keywords for `script` by variant, or by variant and shape. The default takes 10 us."""
    for index, shape in enumerate(case["shapes"]):
        for variant, path in shape["candidates"].items():
            own = {"us": [10 if variant == DEFAULT else 50]} | scripts.get(variant, {})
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


# A winner is saved, journalled, printed with its share of the roofline, and compiled.
WINNING = {FAST: {"us": [8]}, SECOND: {"us": [9]}}
won = tune(WINNING)
assert rows(won.cache) == [[*KEY, FAST, "1.2500", "2"]]
assert journal(won.cache) == [[*KEY, "installed", FAST, "1.2500", "1x256x512|holdouts=2"]]
assert (
    won.stdout.splitlines()[1].split() == f"1x256x512 {FAST} 8.00 us 1.25x {100 * FLOOR / 8:.1f}% of roofline".split()
)
assert not won.stderr
assert emitted(new_cache()) == DEFAULT != FAST == emitted(won.cache)
assert_near(measured()["measured_us"], 8, 1e-5)
assert_near(measured()["floor_us"], FLOOR, 1e-9)
report = venn(module(FUNCTION), f"evidence={EVIDENCE} rows=1")
assert "These measurements do not count here: rlx on h100-sxm." in json.dumps(report)
assert sites(report["runs"][0]) == sites(venn(module(FUNCTION), "rows=1")["runs"][0])

# The samples alternate in order, and rotate over several times the mock's 1 MiB of cache.
timed = [line.split()[1:] for line in won.log if line.startswith("timed")]
start = [tag for tag, _ in timed].index(f"{FAST}/0") - 1
assert [tag for tag, _ in timed[start : start + 32]] == [f"{name}/0" for name in (DEFAULT, FAST, FAST, DEFAULT)] * 8
assert all(int(copies) * BYTES >= 2 << 20 for tag, copies in timed if tag.endswith("/0"))
assert sum(tag == "matmul_gemv:r1_w1/0" for tag, _ in timed) == 2, "a hopeless candidate is dropped early"

# The baseline is the default, whatever the cache holds; a noisy run leaves the cache alone.
assert compile_candidates("h100-sxm", FUNCTION, f"cache={won.cache} variant={SECOND}")[1] == plan
NOISY = {DEFAULT: {"us": [10, 13, 9, 15, 11]}}
tune(NOISY, cache=won.cache)
assert emitted(won.cache) == FAST and not EVIDENCE.exists()
# A winner that no longer wins is cancelled.
tune({}, cache=won.cache)
assert emitted(won.cache) == DEFAULT
assert [row[3] for row in journal(won.cache)] == ["installed", "noisy", "default-held"]
assert journal(won.cache)[-1][-1] == f"1x256x512|replaces {FAST}"

assert outcome({FAST: {"us": [9.7]}}) == ["default-held", "-", "1.0309", "1x256x512|"]
assert_near(measured()["measured_us"], 10, 1e-5)
assert outcome({FAST: {"us": [5, 5, 5, 12, 12]}})[0] == "default-held", "a win must be steady"
assert outcome(WINNING | NOISY)[0] == "noisy"
assert outcome(WINNING | {(DEFAULT, 2): NOISY[DEFAULT]})[0] == "noisy"
rejected = outcome(WINNING | {(FAST, 2): {"us": [11]}})
assert rejected == ["rejected-holdout", FAST, "1.2500", "1x256x512|0.91x on 1x448x896"]
assert DEFAULT in measured()["source"]
assert outcome(WINNING | {(FAST, 1): {"fill": 0x3D}}, status=1)[-1] == "1x256x512|wrong on 1x384x640"
assert outcome(WINNING | {DEFAULT: {"fill": 0x3D}}, status=1)[0] == "wrong-default"

# A slow start is not counted.
assert rows(tune({FAST: {"us": [30, 30, 30] + [8] * 99}}).cache) == [[*KEY, FAST, "1.2500", "2"]]

# The fastest is never timed if it is wrong, or writes nothing.
for fill in 0x3D, None:
    done = tune(WINNING | {FAST: {"us": [1], "fill": fill}}, status=1)
    assert [row[3:5] for row in journal(done.cache)] == [["wrong-output", FAST], ["installed", SECOND]]
    assert not any(FAST in line for line in done.log) and "wrong output" in done.stderr

done = tune(WINNING, "--dry-run")
assert f"installed {FAST}" in done.stdout and "nothing was written" in done.stdout
assert [path.stat().st_size for path in done.cache.parent.iterdir()] == [0] and not EVIDENCE.exists()

# An H200 has the same chip, but not the same roofline.
done = tune(WINNING, name="NVIDIA H200")
assert rows(done.cache) and "roofline" not in done.stdout and not EVIDENCE.exists()
assert "the bundle is for h100-sxm, but this is NVIDIA H200" in done.stderr

for call in "cuEventRecord", "cuEventSynchronize", "cuEventElapsedTime", "cuGraphLaunch", "cuMemAlloc_v2":
    done = tune(WINNING, status=1, fail=call)
    assert f"{DEFAULT} on 1x256x512: " in done.stderr and f"{call.removesuffix('_v2')} failed" in done.stderr
    assert rows(done.cache) == []
assert "did not advance" in tune({DEFAULT: {"us": [0]}}, status=1).stderr

(folder / "tuning.json").write_text(json.dumps(plan | {"chip": "sm_80.sms64"}))
assert "the bundle is for sm_80.sms64, but NVIDIA H100 80GB HBM3 is sm_90.sms128" in tune({}, status=1).stderr
assert "candidates=true" in drive("rlx-tune", compile_bundle("h100-sxm", FUNCTION)[0]).stderr
