# RUN: %pytest %s
"""Llama-3.1-8B against the figures of Metrale/metrale-inference, kernels/circuits/plans/hw @ 04000fb."""

import pytest
from harness import EXAMPLES, assert_near, sites, venn

# Microseconds at 1, 16 and 128 rows.
STEP = (4644, 7104, 25465)
SITES = {
    "ffn.gate+ffn.up": (2244.3, 2253.7, 2323.8),
    "ffn.down": (1122.2, 1127.5, 1166.9),
    "attn.o": (320.7, 323.0, 340.6),
    "attn.q": (320.7, 323.0, 340.6),
    "head.lm_head": (313.7, 314.9, 323.7),
    "attn.attend": (160.5, 2567.3, 20538.3),
    "attn.k": (80.2, 81.7, 92.7),
    "attn.v": (80.2, 81.7, 92.7),
    "ffn.act": (None, None, 105.2),
}
TOKENS_PER_SECOND = {"h200-sxm": (309, 3227, 7202), "b200": (495, 5177, 11553)}
ROWS = [1, 16, 128]
MODEL = EXAMPLES / "llama-3.1-8b"


@pytest.fixture(scope="module")
def runs():
    *batches, verify, prefill = venn(MODEL, "device=h100-sxm cost=bound")["runs"]
    assert [run["rows"] for run in batches] == ROWS
    return dict(zip(ROWS, batches, strict=True)) | {"verify": verify, "prefill": prefill}


@pytest.mark.parametrize("rows, time", list(zip(ROWS, STEP, strict=True)))
def test_a_step_takes_the_published_time(runs, rows, time):
    assert_near(runs[rows]["total_us"], time, 0.01)


@pytest.mark.parametrize(
    "names, rows, time",
    [(names, rows, time) for names, times in SITES.items() for rows, time in zip(ROWS, times, strict=True) if time],
)
def test_a_site_takes_the_published_time(runs, names, rows, time):
    assert_near(sum(sites(runs[rows])[name]["time_us"] for name in names.split("+")), time, 0.01)


def test_verifying_takes_the_published_time(runs):
    assert_near(runs["verify"]["total_us"], 4648, 0.01)


def test_prefill_takes_the_published_time_less_the_unused_logits(runs):
    # The published 74.5 ms computes logits for every token: 2 * 4096 * 4096 * 128256 FLOPs at 989.5 TFLOPS are 4349 us,
    # and the argmax reads them in 314 us. The last token's take 314 us.
    assert_near(runs["prefill"]["total_us"], 74500 - 4349 - 314 + 314, 0.01)


@pytest.mark.parametrize("device", TOKENS_PER_SECOND)
def test_other_devices_reach_the_published_rates(device):
    runs = venn(MODEL, f"device={device} modes=decode,multi_seq cost=bound")["runs"]
    for run, rate in zip(runs, TOKENS_PER_SECOND[device], strict=True):
        assert_near(1e6 * run["rows"] / run["total_us"], rate, 0.01, f"{run['rows']} rows")
