# REQUIRES: shared-data, oracle
# RUN: %pytest %s
"""No default config of transformers gets a wrong parameter count in a report that is not provisional."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import pytest
from harness import ROOT, SHARED, refusal, run

FILES = ROOT / "data/architectures"
DECODERS = (SHARED / "recent/decoder-types.txt").read_text().split()
WRAPPERS = ["idefics3", "internvl", "kimi_k25", "llava", "llava_next", "llava_onevision", "smolvlm"]
# The oracle saves a wrapper once for each way in which it and its text config can tie the embeddings.
KINDS = DECODERS + [
    f"{kind}-{outer}-{inner}" for kind in WRAPPERS for outer in (None, False, True) for inner in (False, True)
]
KNOWN = [kind for kind in KINDS if (FILES / f"{kind.split('-')[0].removesuffix('_text')}.toml").exists()]
# One default has no top-k, and another an odd RoPE width.
REFUSED = {"deepseek_v2", "glm4_moe"}


@pytest.fixture(scope="module")
def defaults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("defaults")
    script = Path(__file__).parent / "Inputs/default_configs.py"
    subprocess.run([os.environ["RLX_ORACLE"], script, folder, *DECODERS, *WRAPPERS], check=True)
    return folder


@cache
def judge(folder):
    done = run(folder, "-o", os.devnull, "--rlx-model-report=output=- format=json")
    if done.returncode != 0:
        assert "config.json:" in refusal(folder)
        return "refused"
    report = json.loads(done.stdout)
    gate = run(folder, "-o", os.devnull, "--venn-report=output=/dev/null fail-on=unknown")
    if report["provisional"]:
        assert gate.returncode == 1 and "make the report provisional" in gate.stderr, gate.stderr
        return "provisional"
    return "exact" if report["parameters"] == int((folder / "parameters").read_text()) else "wrong"


def test_every_type_is_judged(defaults):
    assert len(DECODERS) == 119 and set(KNOWN) >= REFUSED
    assert sorted(folder.name for folder in defaults.iterdir()) == sorted(KINDS)
    # pytest -s shows these lists, whose lengths the manual quotes.
    for outcome in ("exact", "provisional", "refused", "wrong"):
        print(outcome, [kind for kind in DECODERS if judge(defaults / kind) == outcome])


@pytest.mark.parametrize("kind", KINDS)
def test_a_count_is_exact_provisional_or_refused(defaults, kind):
    assert judge(defaults / kind) != "wrong"


@pytest.mark.parametrize("kind", KNOWN)
def test_caution_is_no_way_out_for_a_type_that_has_a_file(defaults, kind):
    assert judge(defaults / kind) == ("refused" if kind in REFUSED else "exact")
