# RUN: %python %s
"""The first screen of a Venn report: one verdict, the set-up, the speeds and three jobs."""

import re

from harness import EXAMPLES, SHARED, TINY, checkpoint, first_screen, page, report, saved, sizes, validate, venn

LLAMA = EXAMPLES / "llama-3.1-8b"
OPS = ["embed", "linear", "rope", "cache_write", "attention", "activation", "add", "last_token", "argmax"]


def library(norms, complete="true"):
    """All that Llama needs, with these families for its norms."""
    families = [f'id = "{op}", op = "rlx.{op}"' for op in OPS]
    families += [f'id = "norm{i}", op = "rlx.norm"{more}' for i, more in enumerate(norms)]
    rows = ",\n".join(f'{{ {family}, point = [{{ source = "k.cu" }}] }}' for family in families)
    top = f'schema = "rlx.library/1"\nname = "ours"\nversion = "1"\ncomplete = {complete}\n'
    return "library=" + str(saved(f"{top}family = [{rows}]", "ours.toml"))


SLOW, OFF = ", fallback = true", ', switch = "fast"'
for options, verdict, words in [
    (library([""]), "runs", "It runs, with"),
    (library([SLOW]), "slow", "It runs slowly: "),
    (library([SLOW, OFF]), "slow", "try `enable=fast`"),
    (library([", rows = 1"]) + " modes=multi_seq", "slow", "on a slow path"),
    (library([OFF]), "blocked", "It will not start without `enable=fast`"),
    (library([OFF]) + " enable=fast", "runs", "with `enable=fast`"),
    (library([]), "blocked", "`ours` has no kernel for `attn.norm`, `ffn.norm`, `head.final_norm`"),
    (library([', modes = "decode"']) + " modes=decode,prefill", "blocked", "will not start for prefill 4096"),
    (library([], complete="false"), "unknown", "RLX cannot tell whether it runs"),
    # The weights take 16.06 GB, and a sequence 0.54.
    (library([""]) + " memory-gb=16.5", "blocked", "not even one sequence fits"),
    (library([""]) + " memory-gb=16.7", "runs", "batch 16 needs 24.7 GB"),
]:
    assert validate(venn(LLAMA, options))["verdict"] == verdict, options
    assert words in first_screen(page(LLAMA, options)), first_screen(page(LLAMA, options))
    if "modes" not in options:
        cell = report("rlx-matrix-report", LLAMA, f"devices=h100-sxm {options}")["cells"][0]
        assert cell["verdict"] == verdict, options
assert "will not start without `enable=fast` |" in page(LLAMA, library([OFF])).split("## Why")[1]

# The smallest size that fits: 16.06 GB of weights and 0.54 of cache come to 4.15 GB at tp=4.
for memory, smallest in [(4.2, 4), (4.1, 8), (0.1, None), (17, None)]:
    assert sizes(LLAMA, f"memory-gb={memory}")["smallest_tp"] == smallest
    assert venn(LLAMA, f"memory-gb={memory} rows=1")["smallest_tp"] == smallest
for name in ("venn-report", "rlx-model-report"):
    assert "takes at least `tp=4`." in first_screen(page(LLAMA, "memory-gb=4.2 tp=2", name))

options = "device=b200 tp=2 kv-dtype=fp8 context=1000 precision=ffn.*:nvfp4/g16:nvfp4/g16"
screen = first_screen(page(LLAMA, options))
assert "`b200`, `vllm-cuda`, `tp=2`, `ep=1`, bf16 and nvfp4/g16 weights, fp8 KV cache, context 1000." in screen
ms, speed = map(float, re.search(r"\| batch 16 +\| +([\d.]+) \| +([\d.]+) \|", screen).groups())
total = venn(LLAMA, options)["runs"][1]["total_us"]
assert abs(ms * 1e3 / total - 1) < 0.01 and abs(speed * total / 16e6 - 1) < 0.01

# What keeps a model from starting comes before what takes longer.
moe = EXAMPLES / "qwen3-30b-a3b"
in_house = f"library={EXAMPLES}/libraries/in-house.toml"
jobs = re.findall(r"^- (.*)", first_screen(page(moe, in_house)), re.MULTILINE)
assert len(jobs) == 3 and "`moe.experts_up`" in jobs[0] and "`attn.attend`" not in str(jobs), jobs
assert "Parameterize `paged_attention`" in page(moe, in_house)

folded, whole = (page(moe, f"{in_house} {it}") for it in ("", "detail=all"))
assert "`attn.o`" in whole and "`attn.o`" not in folded and "sites that need nothing" in folded
assert folded == page(moe, f"{in_house} detail=gaps") and venn(moe, in_house) == venn(moe, f"{in_house} detail=all")
for text in (whole, page(EXAMPLES / "deepseek-v3", "device=mi300x tp=8 detail=all", form="html")):
    assert not re.search("multi_seq|off_by_default|shared_unmeasured|policy_variant", text)

# RLX's own kernels were never timed, and multiply FP8 on the bf16 tensor cores: 2,250 TFLOP/s on a B200.
wide = checkpoint(TINY | {"hidden_size": 8192, "intermediate_size": 32768, "num_attention_heads": 64})
options = "device=b200 modes=prefill precision=ffn.*:fp8/tensor:fp8/tensor"
for more, is_ours in [("", False), ("library=rlx", True), ("library=rlx cost=calibrated", True)]:
    found = venn(wide, f"{options} {more}")
    fastest = max(site["flops"] / site["time_us"] / 1e6 for site in found["runs"][0]["sites"])
    assert (fastest < 2250.001, found["cost"]["basis"] == "bound") == (is_ours, is_ours), (more, fastest)
    for name in ("rlx-matrix-report", "rlx-profile-report"):
        own = options.replace("device=", "devices=") if "matrix" in name else options
        assert ("roofline bounds" in page(wide, f"{own} {more}", name)) == is_ours

if SHARED.is_dir():
    glm = SHARED / "configs/zai-org--GLM-5-FP8"
    for device in ("h100-sxm", "h200-sxm", "b200", "mi300x"):
        text = page(glm, f"tp=8 device={device}")
        assert len(text.split()) < 2500 and len(first_screen(text).split()) < 250, device
    assert "It will not start without `enable=aiter`" in text and "none found" not in text
