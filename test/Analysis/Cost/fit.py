# RUN: %pytest %s
"""Llama-3.1-8B has 8,030,261,248 weights of 2 bytes, and caches 131,072 bytes a token."""

import os

import pytest
from harness import EXAMPLES, TINY, checkpoint, page, run, sizes, validate

llama = EXAMPLES / "llama-3.1-8b"
WEIGHTS = 2 * 8030261248


@pytest.fixture(scope="module")
def report():
    return validate(sizes(llama))


def test_weights_and_cache_have_their_sizes(report):
    assert (report["weight_bytes"], report["kv_bytes_per_sequence"], report["fits"]) == (WEIGHTS, 4096 * 131072, True)


def test_sites_add_up_to_the_parameters(report):
    assert sum(site["parameters"] for site in report["sites"]) == report["parameters"]


def test_the_largest_batch_fills_what_the_weights_leave(report):
    assert report["max_rows"] == (85 * 10**9 - WEIGHTS) // (4096 * 131072) == 128
    assert [batch["fits"] for batch in report["batches"]] == [True, True, True]
    assert sizes(llama, "rows=128")["fits"] and not sizes(llama, "rows=1,129")["fits"]


def test_the_longest_context_fills_what_the_weights_leave():
    assert sizes(llama, "rows=8 memory-gb=24 kv-dtype=fp8")["max_context"] == (24 * 10**9 - WEIGHTS) // (8 * 65536)


def test_nothing_fits_if_the_weights_do_not():
    small = sizes(llama, "memory-gb=16")
    assert (small["fits"], small["max_rows"], small["max_context"]) == (False, 0, 0)
    assert "**Does not fit** in the 16 GB" in run(llama, "-o", os.devnull, "--rlx-model-report=memory-gb=16").stderr


def test_the_venn_report_names_the_batch_that_does_not_fit():
    assert "**Does not fit** in 80 GB: batch 128 needs 84.8 GB." in page(llama, "memory-gb=80")


def test_memory_sets_no_limit_on_the_context_where_every_layer_has_a_window():
    windowed = checkpoint(TINY | {"model_type": "mistral", "num_key_value_heads": 2, "sliding_window": 64})
    assert validate(sizes(windowed))["max_context"] is None


def test_deepseek_v3_has_its_published_parameters():
    # DeepSeek-V3's technical report gives 671B parameters, 37B of them active, and its model card 14B for the draft
    # with its own copies of the embedding and the head.
    report = validate(sizes(EXAMPLES / "deepseek-v3"))
    assert (report["parameters"] // 10**9, report["active_parameters"] // 10**9) == (671, 37)
    assert 13e9 < report["draft"]["parameters"] + 2 * 129280 * 7168 < 14e9
