# REQUIRES: shared-data, oracle
# RUN: %pytest %s
"""Random variations of every real config have the sizes that transformers gives them.

For others, run pytest on this file with the oracle's options in RLX_VARIATIONS, such as `--seed 7 --variations 12`.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import SHARED, sizes

# The report's key for each of the oracle's figures.
FIGURES = {"parameters": "parameters", "kv_bytes_per_token_16bit": "kv_bytes_per_token"}
MINIMUM = 200
NAMES = sorted(path.parent.name for path in SHARED.glob("configs/*/config.json"))


def oracle_command(out):
    script = Path(__file__).parent / "Inputs/oracle.py"
    return [os.environ["RLX_ORACLE"], str(script), str(out), *shlex.split(os.environ.get("RLX_VARIATIONS", ""))]


@pytest.fixture(scope="module")
def variations(tmp_path_factory):
    """The folders of the variations, by the name of the config that they vary."""
    out = tmp_path_factory.mktemp("variations")
    subprocess.run(oracle_command(out), check=True)
    found = {}
    for folder in sorted(out.iterdir()):
        found.setdefault(folder.name.rpartition("-")[0], []).append(folder)
    return found


def test_every_config_is_varied(variations):
    assert sorted(variations) == NAMES
    assert sum(map(len, variations.values())) >= MINIMUM


@pytest.mark.parametrize("name", NAMES)
def test_variations_have_the_sizes_of_transformers(variations, name):
    print("To keep the configs and their tensor shapes:", shlex.join(oracle_command("OUT_DIR")))
    found, expected = {}, {}
    for folder in variations[name]:
        oracle = json.loads((folder / "expected.json").read_text())
        print(folder.name, "changes:", json.dumps(oracle["changes"]))
        report = sizes(folder, "kv-dtype=bf16")
        found |= {(folder.name, key): report[key] for key in FIGURES.values()}
        expected |= {(folder.name, key): oracle[figure] for figure, key in FIGURES.items()}
    assert found == expected
