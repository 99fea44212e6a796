"""How far each model type is checked, and the oracle's scripts that make cases of them."""

import json
import os
import subprocess
import tomllib

from harness import ROOT, sizes

TABLE = tomllib.loads((ROOT / "test/Inputs/model-types.toml").read_text())
FILES = {path.stem for path in (ROOT / "data/architectures").glob("*.toml")} - {"base", "generic"}
# Transformers builds these.
SHRUNK = sorted(FILES - {*TABLE["wrappers"], *TABLE["published"], *TABLE["extended"]})
PROVEN = [kind for kind in SHRUNK if kind not in TABLE["declared"]]


def ask_oracle(script, *arguments):
    subprocess.run([os.environ["RLX_ORACLE"], ROOT / "test" / script, *map(str, arguments)], check=True)


def compare_sizes(folder, name=""):
    """RLX's report, and whether it has the sizes that the oracle saved."""
    report, expected = sizes(folder / name, "kv-dtype=bf16"), json.loads((folder / "sizes.json").read_text())
    # A compressed cache takes a fraction of a byte for each token, which the report rounds.
    return report, all(abs(report[key] - value) < 1 for key, value in expected.items())


def assert_exact(folder, name=""):
    report, is_exact = compare_sizes(folder, name)
    assert not report["provisional"], report["open_questions"]
    assert is_exact, (report["parameters"], report["kv_bytes_per_token"], (folder / "sizes.json").read_text())
