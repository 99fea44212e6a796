# RUN: %pytest %s
"""Configs that were once misread or refused, most of them after a public bug report."""

from pathlib import Path

import pytest
from cases import named
from harness import questions, sites, sizes, venn

INPUTS = Path(__file__).parent / "Inputs"


@pytest.mark.parametrize(
    "name, size",
    named(
        {
            # llm-compressor#3040
            "parent": ("ct-parent", 17_681_660_928),
            "leaves": ("ct-leaves", 17_681_660_928),
            # MXFP4 projections, and the rest in bf16.
            "quark": ("quark", 68_451_041_280 * 17 // 32 + 4_205_330_432),
        }
    ),
)
def test_weights_have_their_size(name, size):
    report = sizes(INPUTS / name)
    assert (report["weight_bytes"], report["provisional"]) == (size, False)


# The bytes of a 4096 x 4096 attn.q: its values, and then its scales.
@pytest.mark.parametrize(
    "name, weight, activation, size",
    named(
        {
            "fbgemm": ("fbgemm", "fp8/channel", "fp8/token", 2**24 + 4096 * 4),
            "mxfp8": ("mxfp8", "mxfp8/g32", "mxfp8/g32", 2**24 + 2**19),
            "w8a16": ("modelopt-w8a16", "int8/channel", "bf16", 2**24 + 4096 * 4),
            "pbwo": ("modelopt-pbwo", "fp8/block128x128", "fp8/g128", 2**24 + 32 * 32 * 4),
            "attn-head": ("ct-attn-head", "fp8/channel", "fp8/token", 2**24 + 4096 * 4),
            "mxfp6": ("ct-mxfp6", "mxfp6e2m3/g32", "bf16", 2**24 * 6 // 8 + 2**19),
        }
    ),
)
def test_projections_have_the_librarys_format(name, weight, activation, size):
    found, report = sites(venn(INPUTS / name, "modes=decode")["runs"][0]), sizes(INPUTS / name)
    assert (found["attn.q"]["weight"], found["attn.q"]["activation"]) == (weight, activation)
    assert (found["head.lm_head"]["weight"], report["provisional"]) == ("bf16", False)
    assert sites(report)["attn.q"]["weight_bytes"] == 2 * size


def test_a_scale_for_each_head_leaves_the_kv_cache_one_byte_a_value():
    assert sizes(INPUTS / "ct-attn-head")["kv_bytes_per_token"] == 2 * 2 * 8 * 128


def test_targets_that_match_no_module_are_a_question():
    assert questions(sizes(INPUTS / "unmatched-targets")) == {
        ("quantization", "model.layers.0.block_sparse_moe.experts")
    }


def test_torchao_has_no_format_without_a_quant_type():
    """Both transformers and vLLM refuse this config."""
    assert questions(sizes(INPUTS / "torchao")) == {("quantization", "quant_type")}
