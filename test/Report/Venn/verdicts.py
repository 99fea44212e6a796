# RUN: %pytest %s
"""The first screen of a Venn report: one verdict, the set-up, the speeds and three jobs."""

import re
from functools import cache

import pytest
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


@pytest.mark.parametrize(
    "norms, complete, more, verdict, words",
    [
        pytest.param([""], "true", "", "runs", "It runs, with", id="native"),
        pytest.param([SLOW], "true", "", "slow", "It runs slowly: ", id="fallback"),
        pytest.param([SLOW, OFF], "true", "", "slow", "try `enable=fast`", id="fallback-with-a-switch"),
        pytest.param([", rows = 1"], "true", "modes=multi_seq", "slow", "on a slow path", id="one-row-at-a-time"),
        pytest.param([OFF], "true", "", "blocked", "It will not start without `enable=fast`", id="switched-off"),
        pytest.param([OFF], "true", "enable=fast", "runs", "with `enable=fast`", id="switched-on"),
        pytest.param(
            [],
            "true",
            "",
            "blocked",
            "`ours` has no kernel for `attn.norm`, `ffn.norm`, `head.final_norm`",
            id="missing",
        ),
        pytest.param(
            [', modes = "decode"'],
            "true",
            "modes=decode,prefill",
            "blocked",
            "will not start for prefill 4096",
            id="missing-in-prefill",
        ),
        pytest.param([], "false", "", "unknown", "RLX cannot tell whether it runs", id="incomplete-manifest"),
        # The weights take 16.06 GB, and a sequence 0.54.
        pytest.param([""], "true", "memory-gb=16.5", "blocked", "not even one sequence fits", id="no-sequence-fits"),
        pytest.param([""], "true", "memory-gb=16.7", "runs", "batch 16 needs 24.7 GB", id="one-sequence-fits"),
    ],
)
def test_the_json_the_page_and_the_matrix_give_one_verdict(norms, complete, more, verdict, words):
    options = f"{library(norms, complete)} {more}"
    assert validate(venn(LLAMA, options))["verdict"] == verdict
    assert words in first_screen(page(LLAMA, options))
    if "modes" not in options:
        cell = report("rlx-matrix-report", LLAMA, f"devices=h100-sxm {options}")["cells"][0]
        assert cell["verdict"] == verdict


def test_the_explanation_names_the_switch():
    assert "will not start without `enable=fast` |" in page(LLAMA, library([OFF])).split("## Why")[1]


# 16.06 GB of weights and 0.54 of cache come to 4.15 GB at tp=4.
@pytest.mark.parametrize("memory, smallest", [(4.2, 4), (4.1, 8), (0.1, None), (17, None)])
def test_the_smallest_size_that_fits_is_found(memory, smallest):
    assert sizes(LLAMA, f"memory-gb={memory}")["smallest_tp"] == smallest
    assert venn(LLAMA, f"memory-gb={memory} rows=1")["smallest_tp"] == smallest


@pytest.mark.parametrize("name", ["venn-report", "rlx-model-report"])
def test_the_first_screen_names_the_smallest_size_that_fits(name):
    assert "takes at least `tp=4`." in first_screen(page(LLAMA, "memory-gb=4.2 tp=2", name))


def test_the_first_screen_has_the_set_up_and_the_speeds():
    options = "device=b200 tp=2 kv-dtype=fp8 context=1000 precision=ffn.*:nvfp4/g16:nvfp4/g16"
    screen = first_screen(page(LLAMA, options))
    assert "`b200`, `vllm-cuda`, `tp=2`, `ep=1`, bf16 and nvfp4/g16 weights, fp8 KV cache, context 1000." in screen
    ms, speed = map(float, re.search(r"\| batch 16 +\| +([\d.]+) \| +([\d.]+) \|", screen).groups())
    total = venn(LLAMA, options)["runs"][1]["total_us"]
    assert abs(ms * 1e3 / total - 1) < 0.01 and abs(speed * total / 16e6 - 1) < 0.01


moe = EXAMPLES / "qwen3-30b-a3b"
in_house = f"library={EXAMPLES}/libraries/in-house.toml"


def test_what_keeps_a_model_from_starting_comes_before_what_takes_longer():
    jobs = re.findall(r"^- (.*)", first_screen(page(moe, in_house)), re.MULTILINE)
    assert len(jobs) == 3 and "`moe.experts_up`" in jobs[0] and "`attn.attend`" not in str(jobs)
    assert "Parameterize `paged_attention`" in page(moe, in_house)


def test_detail_unfolds_the_sites_that_need_nothing_and_leaves_json_alone():
    folded, whole = (page(moe, f"{in_house} {it}") for it in ("", "detail=all"))
    assert "`attn.o`" in whole and "`attn.o`" not in folded and "sites that need nothing" in folded
    assert folded == page(moe, f"{in_house} detail=gaps") and venn(moe, in_house) == venn(moe, f"{in_house} detail=all")


@pytest.mark.parametrize(
    "model, options, form",
    [
        pytest.param(moe, in_house, "md", id="markdown"),
        pytest.param(EXAMPLES / "deepseek-v3", "device=mi300x tp=8", "html", id="html"),
    ],
)
def test_a_page_shows_no_names_from_the_json(model, options, form):
    text = page(model, f"{options} detail=all", form=form)
    assert not re.search("multi_seq|off_by_default|shared_unmeasured|policy_variant", text)


@pytest.mark.parametrize(
    "more, is_ours",
    [
        pytest.param("", False, id="vllm"),
        pytest.param("library=rlx", True, id="rlx"),
        pytest.param("library=rlx cost=calibrated", True, id="rlx-calibrated"),
    ],
)
def test_our_own_kernels_get_bounds_at_the_bf16_peak(more, is_ours):
    # RLX's own kernels were never timed, and multiply NVFP4 on the bf16 tensor cores: 2,250 TFLOP/s on a B200.
    wide = checkpoint(TINY | {"hidden_size": 8192, "intermediate_size": 32768, "num_attention_heads": 64})
    options = "device=b200 modes=prefill precision=ffn.*:nvfp4/g16:nvfp4/g16"
    found = venn(wide, f"{options} {more}")
    fastest = max(site["flops"] / site["time_us"] / 1e6 for site in found["runs"][0]["sites"])
    assert (fastest < 2250.001, found["cost"]["basis"] == "bound") == (is_ours, is_ours)
    for name in ("rlx-matrix-report", "rlx-profile-report"):
        own = options.replace("device=", "devices=") if "matrix" in name else options
        assert ("roofline bounds" in page(wide, f"{own} {more}", name)) == is_ours


needs_shared_data = pytest.mark.skipif(not SHARED.is_dir(), reason="RLX_SHARED_DATA names no folder")


@cache
def glm_page(device):
    return page(SHARED / "configs/zai-org--GLM-5-FP8", f"tp=8 device={device}")


@needs_shared_data
@pytest.mark.parametrize("device", ["h100-sxm", "h200-sxm", "b200", "mi300x"])
def test_the_page_of_a_large_model_is_short(device):
    text = glm_page(device)
    assert len(text.split()) < 2500 and len(first_screen(text).split()) < 250


@needs_shared_data
def test_a_real_model_is_told_the_switch_that_it_needs():
    text = glm_page("mi300x")
    assert "It will not start without `enable=aiter`" in text and "none found" not in text
