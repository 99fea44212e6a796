# RUN: %pytest %s
"""The shipped fits are small, and stay near the roofline and in order far outside the measured shapes."""

import itertools
import tomllib

import pytest
from calibrating import ALL_REDUCE, DECODE, DELTA, EXPERTS, GEMM, LATENT, PREFILL, predict
from cases import named
from harness import ROOT

# Bytes of a weight and of an input, without scales, and the unit.
FORMATS = {"bf16": (2, 2, "bf16"), "fp8": (1, 1, "fp8"), "nvfp4": (0.5, 0.5, "fp4"), "int4_wo": (0.5, 2, "bf16")}
SIZES = [2**power for power in range(23)]


def gemm(dtype, m, n, k):
    return dtype, FORMATS[dtype][0] * n * k + FORMATS[dtype][1] * m * k + 2 * m * n, 2 * m * n * k


def decode(batch, heads, kv_heads, dim, window, dtype, length):
    keys = batch * dim * min(length, window or length)
    return dtype, 2 * keys * kv_heads * FORMATS[dtype][0] + 4 * batch * heads * dim, 4 * keys * heads


def prefill(batch, length, heads, kv_heads, dim, window, dtype):
    width = batch * length * dim
    return dtype, width * (4 * heads + 2 * kv_heads * FORMATS[dtype][0]), 2 * width * heads * length


def experts(dtype, tokens, hidden, inter, top_k, count, tp, ep, routing):
    weights = 3 * hidden * inter / tp
    return dtype, min(count, tokens * top_k) / ep * weights * FORMATS[dtype][0], 2 * weights * tokens * top_k / ep


def sweeps(*axes):
    """Rows in which the axis that is None runs through the sizes."""
    return [[size if cell is None else cell for cell in row] for row in itertools.product(*axes) for size in SIZES]


CACHES, GROWS = ["bf16", "fp8"], [None]
CASES = named(
    {
        "gemm-m": (GEMM, gemm, sweeps(FORMATS, GROWS, [1000, 4096, 2**20], [1000, 14336, 2**20])),
        "gemm-n": (GEMM, gemm, sweeps(FORMATS, [1, 100, 10**6], GROWS, [1000, 14336])),
        "gemm-k": (GEMM, gemm, sweeps(FORMATS, [1, 100, 10**6], [1000, 14336], GROWS)),
        "decode-length": (DECODE, decode, sweeps([1, 64, 10**5], [32, 128], [8], [64, 128], [0, 4096], CACHES, GROWS)),
        "decode-batch": (DECODE, decode, sweeps(GROWS, [32], [4, 32], [96, 128], [0], CACHES, [1000, 10**7])),
        "prefill-length": (PREFILL, prefill, sweeps([1, 1000], GROWS, [32, 256], [8], [64, 128], [0], CACHES)),
        "experts-tokens": (
            EXPERTS,
            experts,
            sweeps(FORMATS, GROWS, [2048, 32768], [768, 14336], [8], [64, 2048], [1], [1, 8], ["balanced"]),
        ),
    }
)
DEVICES = sorted(path.stem for path in (ROOT / "data/devices").glob("*.toml"))
FITTED = ["a100-sxm", "h100-sxm", "h200-sxm", "b200", "l40s"]


def load(name):
    device = tomllib.loads((ROOT / f"data/devices/{name}.toml").read_text())
    return device, tomllib.loads((ROOT / f"data/calibrations/{device['calibration']}.toml").read_text())


@pytest.mark.parametrize("name", DEVICES)
def test_device_has_a_calibration_that_states_its_error(name):
    _, calibration = load(name)
    assert calibration["device"] in (name, "generic") and calibration["error"]


def test_only_measured_devices_have_fits():
    assert {name for name in DEVICES if "fit" in load(name)[1]} == set(FITTED)


CALIBRATIONS = [*FITTED, "h100-sxm-sglang", "h200-sxm-sglang", "b200-sglang"]


@pytest.mark.parametrize("name", CALIBRATIONS)
def test_fits_have_few_parameters(name):
    calibration = tomllib.loads((ROOT / f"data/calibrations/{name}.toml").read_text())
    for fit in calibration["fit"]:
        assert sum(map(len, fit["terms"].values())) + len(["replay", "launch", "memory", "compute"]) <= 64


@pytest.mark.parametrize("header, count, rows", CASES)
@pytest.mark.parametrize("name", FITTED)
def test_sweep_stays_near_the_roofline_and_in_order(name, header, count, rows):
    device, _ = load(name)
    faults = []
    times = predict(name, header, rows)
    for index, (row, time) in enumerate(zip(rows, times, strict=True)):
        dtype, size, flops = count(*row)
        peak = device["peak_tflops"].get(FORMATS[dtype][2], device["peak_tflops"]["bf16"])
        bound = max(size / device["bandwidth_gbps"] / 1e3, flops / peak / 1e6)
        # A thin product or a lone sequence leaves most of a GPU idle, so only the end of a sweep is held close.
        is_far = index % len(SIZES) == len(SIZES) - 1
        shrinks = index % len(SIZES) > 0 and time < 2 / 3 * times[index - 1]
        if time < bound or time < 1 or shrinks or (is_far and time > 100 + 25 * bound):
            faults.append((name, row, time, times[index - 1], bound))
    assert not faults, "\n".join(map(str, faults))


BATCHES = {
    "gemm": (GEMM, sweeps(FORMATS, GROWS, [1024, 4096, 14336], [1024, 4096, 14336])),
    "gated-delta": (
        DELTA,
        sweeps(["decode"], GROWS, [1], [2], [4, 32], [128]) + sweeps(["prefill"], GROWS, [512], [2], [4, 32], [128]),
    ),
    "latent": (LATENT, sweeps(["decode"], GROWS, [1], [1024, 16384], [16, 128], [576], [512], CACHES)),
    "all-reduce": (ALL_REDUCE, sweeps(["vllm", "sglang"], [2, 4, 8], GROWS)),
}


@pytest.mark.parametrize("header, rows", named(BATCHES))
@pytest.mark.parametrize("name", CALIBRATIONS)
def test_twice_the_batch_is_not_much_faster(name, header, rows):
    times = predict(name.removesuffix("-sglang"), header, rows, f"--calibration={name}")
    steps = [index for index in range(len(rows)) if index % len(SIZES)]
    assert not [(rows[i], times[i - 1], times[i]) for i in steps if times[i] < 0.8 * times[i - 1]]


@pytest.mark.parametrize("n, k", [(4096, 4096), (6144, 4096), (4096, 14336), (28672, 4096)])
def test_a_b200_is_no_slower_than_an_h100_at_one_row_of_fp8(n, k):
    [b200], [h100] = (predict(name, GEMM, [("fp8", 1, n, k)]) for name in ["b200", "h100-sxm"])
    assert b200 <= h100
