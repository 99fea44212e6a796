# RUN: %pytest %s
"""The bundles of whole models."""

from collections import Counter
from itertools import combinations

import pytest
from harness import EXAMPLES, assert_near, saved, sites, venn
from products import compile_bundle

LLAMA = EXAMPLES / "llama-3.1-8b"


@pytest.fixture(scope="module", params=("h100-sxm", "mi300x", "rx-7900-xtx", "m4-max"))
def compiled(request):
    return compile_bundle(request.param, LLAMA, "rows=1")


@pytest.fixture(scope="module")
def bound():
    (run,) = venn(LLAMA, "modes=decode")["runs"]
    return run


def test_layer_takes_few_launches_and_kernels(compiled):
    folder, bundle = compiled
    launches = bundle["launches"]
    assert len(launches) <= 8 * 32 and max(Counter(launch["layer"] for launch in launches).values()) <= 8
    assert len(bundle["kernels"]) <= 12
    assert len({*folder.iterdir()} - {*folder.glob("*.json"), folder / "bundle.h"}) == len(bundle["kernels"])


def test_launches_do_the_work_of_the_model(compiled, bound):
    launches = compiled[1]["launches"]
    assert {site for launch in launches for site in launch["sites"]} == set(sites(bound))
    assert sum(launch["flops"] for launch in launches) == sum(site["flops"] for site in bound["sites"])
    # 7.5 billion weights, without the embeddings, and 4,096 tokens of 128 KiB.
    assert_near(sum(launch["bytes"] for launch in launches), 2 * 7.505e9 + 2**29, 0.01)


def test_buffers_hold_the_model_and_share_scratch(compiled):
    _, bundle = compiled

    def total(kind):
        return sum(buffer["bytes"] for buffer in bundle["buffers"] if buffer["kind"] == kind)

    assert total("weight") == 2 * 8_030_261_248 and total("cache") == 2**29
    assert bundle["scratch_bytes"] < total("scratch") / 20


def test_scratch_buffers_that_live_together_do_not_overlap(compiled):
    _, bundle = compiled
    launches, buffers = bundle["launches"], bundle["buffers"]
    lives = {}
    for index, launch in enumerate(launches):
        for argument in (argument for argument in launch["arguments"] if buffers[argument]["kind"] == "scratch"):
            lives[argument] = (lives.get(argument, [index])[0], index)
    for (a, (a_first, a_last)), (b, (b_first, b_last)) in combinations(lives.items(), 2):
        low, high = sorted((buffers[a], buffers[b]), key=lambda buffer: buffer["offset"])
        assert a_last < b_first or b_last < a_first or low["offset"] + low["bytes"] <= high["offset"]


def variants(bundle, site):
    names = {launch["kernel"] for launch in bundle["launches"] if site in launch["sites"]}
    return {kernel["variant"] for kernel in bundle["kernels"] if kernel["name"] in names}


def test_tuning_cache_changes_only_its_buckets():
    cache = saved("sm_90\tmatmul_bf16_bf16\t0.12.13\tmatmul_gemv:r1_w2\nsm_90\tattention\t5.0.0\tattention_row\n")
    before, after = (compile_bundle("sm_90", LLAMA, options)[1] for options in ("", f"cache={cache}"))
    assert (variants(before, "ffn.up"), variants(after, "ffn.up")) == (
        {"matmul_stream:t1_d4_w8"},
        {"matmul_gemv:r1_w2"},
    )
    assert (variants(before, "attn.attend"), variants(after, "attn.attend")) == ({"attention_mma"}, {"attention_row"})
    assert variants(before, "ffn.down") == variants(after, "ffn.down")


def test_sharded_model_has_collectives_and_takes_its_rank():
    _, bundle = compile_bundle("m4-max", LLAMA, "tp=4")
    collectives = Counter((launch["kernel"], launch["ranks"]) for launch in bundle["launches"] if "ranks" in launch)
    assert collectives == {("all_reduce", 4): 2 * 32 + 1, ("all_gather", 4): 1}
    assert "tensor_rank" in {buffer["name"] for buffer in bundle["buffers"] if buffer["kind"] == "input"}
