# RUN: %pytest %s
"""Every built-in device loads, prices by its published bandwidth, and has kernels for a plain Llama."""

import pytest
from harness import EXAMPLES, TINY, assert_near, checkpoint, refusal, sites, sizes, validate, venn

GBPS = {
    "a100-sxm": 2039, "h100-sxm": 3350, "h200-sxm": 4800, "b200": 7700, "gb10": 273, "l40s": 864, "rtx-4090": 1008,
    "rtx-5090": 1792, "mi250x": 3280, "mi300x": 5300, "mi355x": 8000, "rx-7900-xtx": 960, "m1-max": 400,
    "m2-max": 400, "m3-max": 400, "m4-max": 546, "b300": 8000, "gb200": 8000, "h20": 4000, "mi325x": 6000,
    "rtx-pro-6000": 1792, "m3-ultra": 819, "mi250x-gcd": 1640,
}  # fmt: skip

LLAMA = EXAMPLES / "llama-3.1-8b"


@pytest.mark.parametrize("device, gbps", GBPS.items())
def test_device_prices_by_its_bandwidth_and_runs_llama(device, gbps):
    (run,) = validate(venn(LLAMA, f"device={device} modes=decode cost=bound"))["runs"]
    assert_near(sites(run)["head.lm_head"]["time_us"], 2 * 4096 * 128256 / (gbps * 1e3), 0.001, device)
    assert {site["outcome"] for site in run["sites"]} == {"native"}


@pytest.mark.parametrize("arch, device", {"sm_90": "h100-sxm", "gfx942": "mi300x", "metal-m4": "m4-max"}.items())
def test_architecture_stands_for_a_device(arch, device):
    assert venn(LLAMA, f"device={arch} modes=decode")["device"] == {"name": device, "arch": arch}


def test_a_report_says_how_much_of_an_mi250x_is_meant():
    assert "both dies" in str(venn(LLAMA, "device=mi250x modes=decode")["assumptions"])
    assert "One die" in str(venn(LLAMA, "device=mi250x-gcd modes=decode")["assumptions"])
    assert sizes(LLAMA, "device=mi250x-gcd")["capacity_bytes"] == pytest.approx(64 * 2**30, rel=1e-3)


def test_unconfirmed_figures_are_named():
    said = venn(LLAMA, "device=m4-max")["assumptions"]
    assert "No source confirms these figures of m4-max: link_gbps, peak_tflops.bf16." in said


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("h100", "h100-sxm"),
        ("NVIDIA H100 80GB HBM3", "h100-sxm"),
        ("NVIDIA A100-SXM4-80GB", "a100-sxm"),
        ("H200", "h200-sxm"),
        ("4090", "rtx-4090"),
        ("NVIDIA GeForce RTX 5090", "rtx-5090"),
        ("AMD Instinct MI300X", "mi300x"),
        ("7900xtx", "rx-7900-xtx"),
        ("Apple M4 Max", "m4-max"),
        ("dgx-spark", "gb10"),
        ("NVIDIA B300 SXM6 AC", "b300"),
        ("NVIDIA H20", "h20"),
        ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "rtx-pro-6000"),
        ("Apple M3 Ultra", "m3-ultra"),
        ("sm90", "h100-sxm"),
    ],
)
def test_a_device_answers_to_its_everyday_names(typed, name):
    assert sizes(checkpoint(TINY), f'device="{typed}"') == sizes(checkpoint(TINY), f"device={name}")


@pytest.mark.parametrize("typed", ["h100-pcie", "h100-nvl", "a100-40gb", "m4", "mi300a", "nvidia"])
def test_another_board_is_not_taken_for_a_built_in_one(typed):
    assert f"unknown device '{typed}'" in refusal(checkpoint(TINY), f"--venn-report=device={typed}")
