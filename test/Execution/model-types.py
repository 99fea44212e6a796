# REQUIRES: oracle
# RUN: %pytest %s
"""Each type's default config, shrunk, has transformers' sizes and logits. A new architecture file is tested unasked."""

import json
import os
from pathlib import Path

import pytest
from harness import SCRATCH, refusal, run, sizes, venn
from model_types import PROVEN, SHRUNK, TABLE, ask_oracle, assert_exact, compare_sizes
from running import distance, logits, rlx_run

SHRINK = "Import/Config/Inputs/shrink.py"
SEED = int(os.environ.get("RLX_SEED", 1))
VARIANTS = "bloom+odd falcon+40b falcon+rw falcon_h1+norm minimax_m3_vl+wrapper opt+350m stablelm+12b zamba2+adapters"
CASES = SHRUNK + VARIANTS.split()


def shrink(seed):
    folder = Path(SCRATCH.name) / str(seed)
    ask_oracle(SHRINK, folder, seed, *SHRUNK, "variants")
    assert sorted(it.name for it in folder.iterdir()) == sorted(CASES)
    return folder


@pytest.fixture(scope="module")
def small():
    folder = shrink(0)
    ask_oracle("Execution/Inputs/save_logits.py", folder)
    return folder


@pytest.fixture(scope="module")
def resized():
    return shrink(SEED)


@pytest.fixture(scope="module")
def switched():
    return shrink(-SEED)


@pytest.mark.parametrize("case", CASES)
def test_sizes_are_exact(small, resized, case):
    # The checkpoint has tensors and every key, and the stated config leaves most keys to their defaults.
    assert_exact(small / case)
    assert_exact(small / case, "stated.json")
    assert_exact(resized / case)


@pytest.mark.parametrize(("case", "trunk"), [("gpt2", "transformer."), ("bloom", "transformer."), ("opt", "model.")])
def test_the_first_checkpoints_have_no_trunk(small, case, trunk, tmp_path):
    for path in (small / case).glob("*"):
        # The names are padded to their length, so that a header keeps its size.
        (tmp_path / path.name).write_bytes(path.read_bytes().replace(f'"{trunk}'.encode(), b'"'.rjust(len(trunk) + 1)))
    report = sizes(tmp_path)
    assert not report["provisional"] and report["confirmed"]["parameters"]


@pytest.mark.parametrize("case", CASES)
def test_no_switch_is_silently_ignored(switched, case):
    if run(switched / case, "-o", os.devnull).returncode != 0:
        assert "config.json:" in refusal(switched / case)
        return
    report, is_exact = compare_sizes(switched / case)
    assert is_exact or report["provisional"], (switched / case / "config.json").read_text()


@pytest.mark.parametrize("case", PROVEN + VARIANTS.split())
def test_logits_equal_those_of_transformers(small, case):
    expected = json.loads((small / case / "expected.json").read_text())
    error = distance(logits(small / case, [expected["tokens"]], "--steps=9,1"), expected["logits"])
    print(f"{case}: {error:.1e}")
    assert error <= 1e-4


@pytest.mark.parametrize("case", TABLE["declared"])
def test_a_declared_block_is_not_run(small, case):
    done = rlx_run(small / case, "--tokens=1")
    assert done.returncode == 1 and "declared" in done.stderr, done.stderr


@pytest.mark.parametrize("case", SHRUNK)
def test_every_op_has_a_cost_and_can_be_fused(small, case):
    assert not venn(small / case, "library=vllm-cuda")["provisional"]
    assert run(small / case, "-o", os.devnull, "--rlx-fuse", "--canonicalize", "--cse").returncode == 0


@pytest.mark.parametrize("case", SHRUNK)
def test_two_ranks_each_hold_a_part(small, case):
    assert run(small / case, "-o", os.devnull, "--rlx-shard=tp=2").returncode == 0
    # Tables of positions and low-rank projections are on every rank, and weigh much in so small a model.
    assert 0.5 <= sizes(small / case, "tp=2")["weight_bytes"] / sizes(small / case)["weight_bytes"] < 0.8
