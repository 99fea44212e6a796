# REQUIRES: shared-data, oracle
# RUN: %pytest %s
"""Other sizes of the recent models are exact too, where transformers builds the published config."""

import pytest
from harness import SHARED
from model_types import ask_oracle, assert_exact

SEEDS = 4
UNBUILT = ("ERNIE", "Ouro", "LongCat", "Pixtral", "Kimi-K3", "Nemotron", "Step", "NVFP4")
CONFIGS = [path for path in sorted(SHARED.glob("recent/*/config.json")) if not any(it in str(path) for it in UNBUILT)]


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    ask_oracle("Import/Config/Inputs/vary_sizes.py", folder, SEEDS, *CONFIGS)
    return folder


@pytest.mark.parametrize("name", [f"{path.parent.name}-{seed}" for path in CONFIGS for seed in range(SEEDS)])
def test_sizes_are_exact(varied, name):
    assert_exact(varied / name)
