# RUN: %pytest %s
"""Slow paths, workarounds, fusions, inheritance and baselines, on a library small enough to work out by hand."""

import json
import re

import pytest
from harness import EXAMPLES, TINY, assert_near, checkpoint, page, refusal, saved, sites, validate, venn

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


@pytest.fixture(scope="module")
def slow():
    return report("modes=prefill prefill-rows=1000", head_dim=96)


@pytest.fixture(scope="module")
def site(slow):
    return sites(slow["runs"][0])["attn.attend"]


def test_a_slow_path_names_the_family_that_refused_and_the_next(site):
    assert (site["family"], site["refused_by"], site["next"]) == ("unfused", "flash", "loops")
    assert site["source"] == ["flash.cu:7"]


def test_unfused_attention_pays_for_its_scores(site):
    # Two layers of 4 heads: 1000 x 1000 scores of 2 bytes pass through memory four times.
    assert site["temporary_bytes"] == 4 * 1000 * 1000 * 2 and site["flops"] == 2 * 4 * 1000 * 1000 * 4 * 96
    assert site["bytes"] == 2 * (4 * site["temporary_bytes"] + 1000 * (4 + 4 + 2 + 2) * 96 * 2)


def test_the_job_saves_what_the_slow_path_adds(slow, site):
    (job,) = (job for job in slow["work"] if job["subject"] == "flash")
    assert job["gain_known"] and job["saved_us"] == site["time_us"] - site["bound_us"] > site["bound_us"]


def test_padding_the_heads_is_a_remedy(site):
    assert remedies(site) == ["head_dim=128 value_dim=128"]


def test_another_cache_format_is_a_remedy():
    assert remedies(sites(report("modes=decode kv-dtype=fp8")["runs"][0])["attn.attend"]) == ["kv-dtype=bf16"]


def test_decoding_weights_pays_for_their_copy():
    # 512 x 256 codes are read, written as 16 bits, and read again.
    site = sites(report("modes=decode precision=ffn.up:int8/channel")["runs"][0])["ffn.up"]
    assert_near(site["time_us"], 2 * 512 * 256 * (1 + 2 + 2) / BYTES_PER_US, 0.01)


def test_less_sharding_or_padding_is_a_remedy():
    sharded = report("modes=decode tp=4", intermediate_size=768)
    assert sharded["working_sizes"] == {"tp": [1, 2, 4], "ep": [1]}
    assert remedies(sites(sharded["runs"][0])["ffn.up"]) == ["tp=2", "n=256"]


def test_a_real_model_has_its_working_sizes():
    assert venn(EXAMPLES / "qwen3-235b-a22b-fp8", "modes=decode")["working_sizes"] == {
        "tp": [1, 2, 4],
        "ep": [2**power for power in range(8)],
    }


@pytest.mark.parametrize(
    "device, outcome, note",
    [
        pytest.param("h100-sxm", "native", "Mind the scales.", id="same-encoding"),
        pytest.param("mi300x", "fallback", "FNUZ", id="other-encoding"),
    ],
)
def test_an_fp8_kernel_serves_only_its_own_encoding(device, outcome, note):
    result = report(f"modes=decode device={device} precision=ffn.up:fp8/tensor")
    assert sites(result["runs"][0])["ffn.up"]["outcome"] == outcome
    assert any(note in text and "ffn.up" in text for text in result["assumptions"])


def fusions(*options, **changes):
    rows = report(" ".join(["modes=decode", *options]), **changes)["runs"][0]["fusions"]
    return sorted((row["fusion"], row["sites"][-1], row["count"], row["status"]) for row in rows)


def test_fusions_are_found_with_their_counts():
    assert fusions() == [
        ("add_norm", "attn.norm", 1, "applied"),
        ("add_norm", "ffn.norm", 2, "applied"),
        ("add_norm", "head.final_norm", 1, "applied"),
        ("qkv", "attn.v", 2, "applied"),
        ("rope_write", "attn.kv_write", 2, "off_by_default"),
    ]


def test_a_fusion_follows_its_switch_and_its_parameters():
    assert [row[3] for row in fusions("enable=new", hidden_size=512)] == ["refused"] * 3 + ["applied"] * 2


def test_a_fusion_is_refused_for_what_it_needs_of_another_op():
    assert fusions("enable=new kv-dtype=fp8")[-1][3] == "refused"


def test_siblings_of_different_formats_do_not_merge():
    assert "qkv" not in [row[0] for row in fusions("precision=attn.k:fp8/tensor")]


MODEL = checkpoint(TINY)


def test_a_manifest_cannot_extend_a_file():
    extended = saved(HEADER + f'extends = "{LIBRARY}"', "a.toml")
    assert "a.toml:4:" in refusal(MODEL, f"--venn-report=library={extended}")


@pytest.mark.parametrize(
    "text, family",
    [
        pytest.param("", "matmul_gemv", id="inherited"),
        pytest.param('removes = ["matmul_gemv"]', "matmul_mma", id="removed"),
    ],
)
def test_a_manifest_inherits_the_families_that_it_does_not_remove(text, family):
    extended = saved(f'{HEADER}extends = "rlx"\n{text}', "a.toml")
    assert sites(venn(MODEL, f"library={extended} modes=decode")["runs"][0])["ffn.up"]["family"] == family


def test_removing_an_unknown_family_is_refused():
    extended = saved(HEADER + 'extends = "rlx"\nremoves = ["gemv"]', "a.toml")
    assert "has no such family" in refusal(MODEL, f"--venn-report=library={extended}")


@pytest.fixture(scope="module")
def baseline():
    return saved(json.dumps(report("modes=decode")), "old.json")


def test_the_gate_passes_what_the_baseline_has(baseline):
    assert report(f"modes=decode baseline={baseline} fail-on=unknown,fallback")["changes"] == []


def test_changes_from_the_baseline_are_listed(baseline):
    changes = {c["site"]: c for c in report(f"modes=decode baseline={baseline} kv-dtype=fp8")["changes"]}
    assert set(changes) == {"attn.attend", "attn.kv_write"}
    assert [changes["attn.attend"][when]["outcome"] for when in ("before", "after")] == ["native", "fallback"]


def refused(options):
    return refusal(MODEL, f"--venn-report=library={LIBRARY} output=/dev/null {options}")


@pytest.mark.parametrize(
    "options, message",
    [
        pytest.param("modes=decode kv-dtype=fp8", "newly fallback: attn.attend", id="changed-site"),
        pytest.param("modes=prefill", "newly fallback: head.lm_head", id="new-run"),
    ],
)
def test_the_gate_fails_on_what_is_new(baseline, options, message):
    assert message in refused(f"baseline={baseline} {options} fail-on=fallback")


def test_a_report_never_replaces_its_baseline(baseline):
    assert "reports are made from this file" in refused(f"baseline={baseline} output={baseline}")


def test_a_baseline_must_be_a_report():
    assert "schema" in refused(f"baseline={MODEL}/config.json")


def test_a_truncated_baseline_is_refused(baseline):
    assert "cut.json:1:" in refused(f"baseline={saved(baseline.read_text()[:999], 'cut.json')}")


@pytest.mark.parametrize(
    "limit",
    ['modes = ["prefill"]', "rows = 2", 'sites = ["other.*"]', "scope = { head_dim = 1 }"],
    ids=lambda limit: limit.split()[0],
)
def test_a_family_that_excludes_a_site_is_named(limit):
    family = f'[[family]]\nid = "flash"\nop = "rlx.attention"\n{limit}\npoint = [{{ source = "a" }}]\n'
    library = saved(HEADER + "complete = true\n" + family, "narrow.toml")
    text = page(checkpoint(TINY), f"library={library} modes=decode")
    assert f"the site is excluded by the `{limit.split()[0]}` of `flash`." in text
    assert "No family has this op." in text


def test_a_batching_job_gives_a_time_and_no_share():
    library = saved(HEADER + '[[per_row]]\nsites = ["attn.q"]\nsource = "engine.py:2"\n', "loop.toml")
    text = page(checkpoint(TINY), f"library={library} modes=multi_seq rows=16")
    assert re.search(r"for `attn.q`, to avoid an extra [\d.]+ µs per step at batch 16\.", text), text
