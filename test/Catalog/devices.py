# RUN: %python %s
"""Every built-in device loads, prices by its published bandwidth, and has kernels for a plain Llama."""

from harness import EXAMPLES, assert_near, sites, validate, venn

GBPS = {
    "a100-sxm": 2039, "h100-sxm": 3350, "h200-sxm": 4800, "b200": 7700, "gb10": 273, "l40s": 864, "rtx-4090": 1008,
    "rtx-5090": 1792, "mi250x": 3280, "mi300x": 5300, "mi355x": 8000, "rx-7900-xtx": 960, "m1-max": 400,
    "m2-max": 400, "m3-max": 400, "m4-max": 546,
}  # fmt: skip

model = EXAMPLES / "llama-3.1-8b"
for device, gbps in GBPS.items():
    (run,) = validate(venn(model, f"device={device} modes=decode cost=bound"))["runs"]
    assert_near(sites(run)["head.lm_head"]["time_us"], 2 * 4096 * 128256 / (gbps * 1e3), 0.001, device)
    assert {site["outcome"] for site in run["sites"]} == {"native"}, device

for arch, device in {"sm_90": "h100-sxm", "gfx942": "mi300x", "metal-m4": "m4-max"}.items():
    assert venn(model, f"device={arch} modes=decode")["device"] == {"name": device, "arch": arch}

said = venn(model, "device=m4-max")["assumptions"]
assert "No source confirms these figures of m4-max: link_gbps, peak_tflops.bf16." in said
