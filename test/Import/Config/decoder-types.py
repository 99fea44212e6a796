# REQUIRES: shared-data, oracle
# RUN: %pytest %s
"""The default config of each type in transformers gets exact sizes, or else a provisional report or a refusal."""

import os

import pytest
from harness import SHARED, refusal, run
from model_types import PROVEN, TABLE, ask_oracle, assert_exact

DECODERS = (SHARED / "recent/decoder-types.txt").read_text().split()
WRAPPERS = ["idefics3", "internvl", "kimi_k25", "llava", "llava_next", "llava_onevision", "smolvlm"]
# The oracle saves a wrapper once for each way in which it and its text config can tie the embeddings.
TIED = [f"{kind}-{outer}-{inner}" for kind in WRAPPERS for outer in (None, False, True) for inner in (False, True)]
OPEN = [kind for kind in DECODERS if kind in TABLE["open"]]
# The default of this type has no top-k, so transformers cannot run it either.
EXACT = [kind for kind in DECODERS if kind not in [*OPEN, "deepseek_v2"]]


@pytest.fixture(scope="module")
def defaults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("defaults")
    ask_oracle("Import/Config/Inputs/default_configs.py", folder, *DECODERS, *WRAPPERS)
    return folder


def test_the_counts_are_those_of_the_manual():
    proven = [kind for kind in DECODERS if kind in PROVEN or kind.removesuffix("_text") in PROVEN]
    assert (len(DECODERS), len(EXACT), len(proven)) == (119, 109, 105)


@pytest.mark.parametrize("kind", EXACT + TIED)
def test_sizes_are_exact(defaults, kind):
    assert_exact(defaults / kind)


def test_a_default_that_cannot_run_is_refused(defaults):
    assert "num_experts_per_tok" in refusal(defaults / "deepseek_v2")


@pytest.mark.parametrize("kind", OPEN)
def test_any_other_type_fails_the_gate(defaults, kind):
    done = run(defaults / kind, "-o", os.devnull, "--venn-report=output=/dev/null fail-on=unknown")
    assert done.returncode == 1
    assert "make the report provisional" in done.stderr or "config.json:" in refusal(defaults / kind)
