# RUN: %python %s
"""Slow paths, ways round, fusions, inheritance and baselines, on a library that is small enough to work out by hand."""

import json

from harness import EXAMPLES, TINY, assert_near, checkpoint, refusal, saved, sites, validate, venn

HEADER = 'schema = "rlx.library/1"\nname = "toy"\nversion = "1"\n'
LIBRARY = saved(
    HEADER
    + """ordered = true
[[family]]
id = "flash"
op = "rlx.attention"
params = { head_dim = "compile", value_dim = "compile", kv = "policy" }
point = [{ where = { head_dim = [64, 128], value_dim = [64, 128], kv = "bf16" }, source = "flash.cu:7" }]
[[family]]
id = "unfused"
op = "rlx.attention"
fallback = true
materializes = "scores"
point = [{ source = "math.py" }]
[[family]]
id = "loops"
op = "rlx.attention"
fallback = true
point = [{ source = "loops.py" }]
[[family]]
id = "gemm"
op = "rlx.linear"
params = { n = "compile", weight = "policy" }
point = [
  { where = { n = { multiple_of = 128 }, weight = "bf16" }, source = "gemm.cu" },
  { where = { weight = "fp8/*" }, fp8 = "fn", note = "Mind the scales.", source = "fp8.cu" },
]
[[family]]
id = "decoding"
op = "rlx.linear"
fallback = true
materializes = "weights"
point = [{ source = "decode.py" }]
[[fusion]]
id = "qkv"
op = "rlx.linear"
merges = ["attn.q", "attn.k", "attn.v"]
point = [{ source = "a" }]
[[fusion]]
id = "add_norm"
op = "rlx.norm"
chain = ["rlx.add", "rlx.norm"]
params = { width = "compile" }
point = [{ where = { width = { max = 256 } }, source = "b" }]
[[fusion]]
id = "rope_write"
op = "rlx.rope"
chain = ["rlx.rope", "rlx.cache_write"]
needs = [{ op = "rlx.cache_write", where = { kv = "bf16" } }]
switch = "new"
point = [{ source = "c" }]
""",
    "toy.toml",
)
BYTES_PER_US = 3350e3


def report(options="", **changes):
    return validate(venn(checkpoint(TINY | changes), f"library={LIBRARY} cost=bound {options}"))


def remedies(site):
    return [remedy["change"] for remedy in site["remedies"]]


# Two layers of 4 heads: 1000 x 1000 scores of 2 bytes pass through memory four times.
slow = report("modes=prefill prefill-rows=1000", head_dim=96)
site = sites(slow["runs"][0])["attn.attend"]
assert (site["family"], site["refused_by"], site["next"], site["source"]) == (
    "unfused",
    "flash",
    "loops",
    ["flash.cu:7"],
)
assert site["temporary_bytes"] == 4 * 1000 * 1000 * 2 and site["flops"] == 2 * 4 * 1000 * 1000 * 4 * 96
assert site["bytes"] == 2 * (4 * site["temporary_bytes"] + 1000 * (4 + 4 + 2 + 2) * 96 * 2)
(job,) = (job for job in slow["work"] if job["subject"] == "flash")
assert job["gain_known"] and job["saved_us"] == site["time_us"] - site["bound_us"] > site["bound_us"]
assert remedies(site) == ["head_dim=128 value_dim=128"]
assert remedies(sites(report("modes=decode kv-dtype=fp8")["runs"][0])["attn.attend"]) == ["kv-dtype=bf16"]

# 512 x 256 codes are read, written as 16 bits, and read again.
site = sites(report("modes=decode precision=ffn.up:int8/channel")["runs"][0])["ffn.up"]
assert_near(site["time_us"], 2 * 512 * 256 * (1 + 2 + 2) / BYTES_PER_US, 0.01)

sharded = report("modes=decode tp=4", intermediate_size=768)
assert sharded["working_sizes"] == {"tp": [1, 2, 4], "ep": [1]}
assert remedies(sites(sharded["runs"][0])["ffn.up"]) == ["tp=2", "n=256"]
assert venn(EXAMPLES / "qwen3-235b-a22b-fp8", "modes=decode")["working_sizes"] == {
    "tp": [1, 2, 4],
    "ep": [2**power for power in range(8)],
}

for device, outcome, note in [("h100-sxm", "native", "Mind the scales."), ("mi300x", "fallback", "FNUZ")]:
    result = report(f"modes=decode device={device} precision=ffn.up:fp8/tensor")
    assert sites(result["runs"][0])["ffn.up"]["outcome"] == outcome
    assert any(note in text and "ffn.up" in text for text in result["assumptions"])


def fusions(*options, **changes):
    rows = report(" ".join(["modes=decode", *options]), **changes)["runs"][0]["fusions"]
    return sorted((row["fusion"], row["sites"][-1], row["count"], row["status"]) for row in rows)


assert fusions() == [
    ("add_norm", "attn.norm", 1, "applied"),
    ("add_norm", "ffn.norm", 2, "applied"),
    ("add_norm", "head.final_norm", 1, "applied"),
    ("qkv", "attn.v", 2, "applied"),
    ("rope_write", "attn.kv_write", 2, "off_by_default"),
]
assert [row[3] for row in fusions("enable=new", hidden_size=512)] == ["refused"] * 3 + ["applied"] * 2
assert fusions("enable=new kv-dtype=fp8")[-1][3] == "refused"
assert "qkv" not in [row[0] for row in fusions("precision=attn.k:fp8/tensor")]

MODEL = checkpoint(TINY)
extended = saved(HEADER + f'extends = "{LIBRARY}"', "a.toml")
assert "a.toml:4:" in refusal(MODEL, f"--venn-report=library={extended}")
for text, family in [("", "matmul_gemv"), ('removes = ["matmul_gemv"]', "matmul_mma")]:
    extended = saved(f'{HEADER}extends = "rlx"\n{text}', "a.toml")
    assert sites(venn(MODEL, f"library={extended} modes=decode")["runs"][0])["ffn.up"]["family"] == family
extended = saved(HEADER + 'extends = "rlx"\nremoves = ["gemv"]', "a.toml")
assert "has no such family" in refusal(MODEL, f"--venn-report=library={extended}")

baseline = saved(json.dumps(report("modes=decode")), "old.json")
assert report(f"modes=decode baseline={baseline} fail-on=unknown,fallback")["changes"] == []
changes = {c["site"]: c for c in report(f"modes=decode baseline={baseline} kv-dtype=fp8")["changes"]}
assert set(changes) == {"attn.attend", "attn.kv_write"}
assert [changes["attn.attend"][when]["outcome"] for when in ("before", "after")] == ["native", "fallback"]
for options, message in [
    (f"baseline={baseline} modes=decode kv-dtype=fp8 fail-on=fallback", "newly fallback: attn.attend"),
    (f"baseline={baseline} modes=prefill fail-on=fallback", "newly fallback: head.lm_head"),
    (f"baseline={baseline} output={baseline}", "reports are made from this file"),
    (f"baseline={MODEL}/config.json", "schema"),
    (f"baseline={saved(baseline.read_text()[:999], 'cut.json')}", "cut.json:1:"),
]:
    assert message in refusal(MODEL, f"--venn-report=library={LIBRARY} output=/dev/null {options}"), options
