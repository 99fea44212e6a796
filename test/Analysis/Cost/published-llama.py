# RUN: %python %s
"""Llama-3.1-8B against the figures of Metrale/metrale-inference, kernels/circuits/plans/hw @ 04000fb."""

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

model = EXAMPLES / "llama-3.1-8b"
*batches, verify, prefill = venn(model, "device=h100-sxm cost=bound")["runs"]
assert [run["rows"] for run in batches] == [1, 16, 128]
for index, run in enumerate(batches):
    assert_near(run["total_us"], STEP[index], 0.01, "step")
    for names, times in SITES.items():
        if times[index]:
            assert_near(sum(sites(run)[name]["time_us"] for name in names.split("+")), times[index], 0.01, names)
assert_near(verify["total_us"], 4648, 0.01, "verify")

# The published 74.5 ms computes logits for every token: 2 * 4096 * 4096 * 128256 FLOPs at 989.5 TFLOPS are 4349 us,
# and the argmax reads them in 314 us. The last token's take 314 us.
assert_near(prefill["total_us"], 74500 - 4349 - 314 + 314, 0.01, "prefill")

for device, rates in TOKENS_PER_SECOND.items():
    for run, rate in zip(venn(model, f"device={device} modes=decode,multi_seq cost=bound")["runs"], rates, strict=True):
        assert_near(1e6 * run["rows"] / run["total_us"], rate, 0.01, device)
