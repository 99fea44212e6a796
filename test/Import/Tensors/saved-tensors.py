# REQUIRES: oracle
# RUN: %pytest %s
"""The graph has exactly the tensors that transformers saves, with their shapes and types; one more is noticed."""

import json
import math
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import questions, save_header, sites, sizes, venn
from tiny_models import MODELS


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    out = tmp_path_factory.mktemp("checkpoints")
    for kind, config in MODELS.items():
        (out / kind).mkdir()
        (out / kind / "config.json").write_text(json.dumps(config | {"model_type": kind}))
    subprocess.run([os.environ["RLX_ORACLE"], Path(__file__).parent / "Inputs/save_checkpoints.py", out], check=True)
    return out


def totals(folder):
    """The parameters that transformers counts, and the bytes that it stores."""
    parameters = int((folder / "parameters").read_text())
    stored = [path.read_bytes() for path in folder.glob("*.safetensors")]
    data = sum(len(file) - 8 - int.from_bytes(file[:8], "little") for file in stored)
    return parameters, data


@pytest.mark.parametrize("kind", MODELS)
def test_the_graph_has_the_saved_tensors_and_their_sizes(checkpoints, kind):
    report = sizes(checkpoints / kind)
    model = report["model"]
    assert "The graph agrees with the checkpoint's list of tensors." in model["assumptions"], model["warnings"][:6]
    parameters, data = totals(checkpoints / kind)
    assert (report["parameters"], report["weight_bytes"], report["provisional"]) == (parameters, data, False)


@pytest.mark.parametrize("kind", MODELS)
def test_one_more_tensor_is_counted_priced_and_questioned(checkpoints, kind, tmp_path):
    folder = shutil.copytree(checkpoints / kind, tmp_path / kind)
    parameters, data = totals(folder)
    rng = random.Random(kind)
    parent = rng.choice(["model", "model.layers.0", "model.layers.1.self_attn", "model.layers.2.mlp"])
    shape = rng.choice([[7], [24, 64], [3, 5, 64]])
    (folder / "model.safetensors.index.json").unlink(missing_ok=True)
    save_header(folder / "model-alien.safetensors", {f"{parent}.alien.weight": ("F32", shape)})
    elements = math.prod(shape)
    report = sizes(folder)
    assert (report["parameters"], report["weight_bytes"]) == (parameters + elements, data + 4 * elements)
    ((what, name),) = questions(report)
    assert what == "tensor" and name.endswith("alien") and report["provisional"]
    assert sites(venn(folder, "modes=decode")["runs"][0])[name]["bytes"] == 4 * elements
