# REQUIRES: shared-data, oracle
# RUN: %python %s %oracle %S/Inputs/oracle.py
"""Random variations of every real config have the sizes that transformers gives them.

Arguments after the first two go to the oracle, for example `--seed 7 --variations 12`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import harness

# The report's key for each of the oracle's figures.
FIGURES = {"parameters": "parameters", "kv_bytes_per_token_16bit": "kv_bytes_per_token"}
MINIMUM = 200


def problems(folder, expected):
    try:
        report = harness.report("rlx-model-report", folder, "kv-dtype=bf16")
    except (AssertionError, json.JSONDecodeError) as error:
        return [f"import failed: {str(error).strip()}"]
    return [
        f"{key} is {report.get(key)}, expected {expected[figure]}"
        for figure, key in FIGURES.items()
        if report.get(key) != expected[figure]
    ]


python, oracle, *options = sys.argv[1:]
failures = []
with tempfile.TemporaryDirectory() as out:
    subprocess.run([python, oracle, out, *options], check=True)
    folders = sorted(Path(out).iterdir())
    for folder in folders:
        expected = json.loads((folder / "expected.json").read_text())
        if found := problems(folder, expected):
            failures.append("\n  ".join([folder.name, *found, f"changes: {json.dumps(expected['changes'])}"]))

assert not failures, "\n".join(
    [
        f"{len(failures)} of {len(folders)} variations differ from transformers:",
        *failures,
        f"To keep the configs and their tensor shapes: {' '.join([python, oracle, 'OUT_DIR', *options])}",
    ]
)
assert len(folders) >= MINIMUM, f"only {len(folders)} variations were compared, expected at least {MINIMUM}"
