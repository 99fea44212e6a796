# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""On real configs, each built-in library has a family for every op, and leaves little of a step unknown."""

from statistics import mean

import pytest
from harness import SHARED, venn

# Nothing was read about these weights, so their models are mostly unknown. They are named to keep the rest strict.
BITSANDBYTES = {"tiiuae--falcon-mamba-7b-instruct-4bit", "unsloth--aya-vision-32b-bnb-4bit"}
AFFINE = {f"mlx-community--{name}-4bit" for name in ("Qwen3-0.6B", "Qwen3-30B-A3B", "Qwen3.6-35B-A3B")}
CONVERTED = {"TheBloke--Genz-70b-GPTQ", "tencent--Hunyuan-7B-Instruct-GPTQ-Int4", "QuantTrio--MiniMax-M2-AWQ"}

SETTINGS = [
    ("library=vllm-cuda device=h100-sxm", BITSANDBYTES | AFFINE),
    ("library=vllm-cuda device=b200 tp=2 kv-dtype=fp8", BITSANDBYTES | AFFINE),
    ("library=vllm-rocm device=mi300x", BITSANDBYTES | AFFINE),
    ("library=vllm-rocm device=mi355x tp=2 kv-dtype=fp8 enable=aiter", BITSANDBYTES | AFFINE),
    ("library=mlx device=m4-max tp=2", BITSANDBYTES | CONVERTED),
]
MOST_UNKNOWN_IN_A_RUN = 0.01
# Over all models, the unread ones included.
MOST_UNKNOWN_ON_AVERAGE = 0.06


@pytest.mark.parametrize("setting, unread", SETTINGS, ids=[setting for setting, _ in SETTINGS])
def test_library_leaves_little_unknown(setting, unread):
    folders = sorted(config.parent for config in (SHARED / "configs").glob("*/config.json"))
    assert len(folders) >= 69
    shares, occurring, covered = [], set(), set()
    for folder in folders:
        for step in venn(folder, f"rows=1 cost=bound {setting}")["runs"]:
            share = step["share_by_outcome"]["unknown"]
            assert folder.name in unread or share < MOST_UNKNOWN_IN_A_RUN, (folder.name, step["mode"], share)
            shares.append(share)
            occurring |= {site["op"] for site in step["sites"]}
            covered |= {site["op"] for site in step["sites"] if site["outcome"] != "unknown"}
    assert occurring == covered
    assert mean(shares) < MOST_UNKNOWN_ON_AVERAGE
