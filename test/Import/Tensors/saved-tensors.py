# REQUIRES: oracle
# RUN: %python %s %oracle %S/Inputs/save_checkpoints.py
"""The graph has exactly the tensors that transformers saves, with their shapes and types; one more is noticed."""

import json
import math
import random
import subprocess
import sys
from pathlib import Path

from harness import SCRATCH, questions, save_header, sites, sizes, venn
from tiny_models import MODELS

for kind, config in MODELS.items():
    (Path(SCRATCH.name) / kind).mkdir()
    (Path(SCRATCH.name) / kind / "config.json").write_text(json.dumps(config | {"model_type": kind}))
subprocess.run([*sys.argv[1:], SCRATCH.name], check=True)

faults = []
for kind in MODELS:
    model = sizes(Path(SCRATCH.name) / kind)["model"]
    if "The graph agrees with the checkpoint's list of tensors." not in model["assumptions"]:
        faults.append(f"{kind}: {model['warnings'][:6]}")
assert not faults, "\n".join(faults)

random.seed(16)
for kind in MODELS:
    folder = Path(SCRATCH.name) / kind
    parameters = int((folder / "parameters").read_text())
    stored = [path.read_bytes() for path in folder.glob("*.safetensors")]
    data = sum(len(file) - 8 - int.from_bytes(file[:8], "little") for file in stored)
    report = sizes(folder)
    assert (report["parameters"], report["weight_bytes"], report["provisional"]) == (parameters, data, False), kind

    parent = random.choice(["model", "model.layers.0", "model.layers.1.self_attn", "model.layers.2.mlp"])
    shape = random.choice([[7], [24, 64], [3, 5, 64]])
    (folder / "model.safetensors.index.json").unlink(missing_ok=True)
    save_header(folder / "model-alien.safetensors", {f"{parent}.alien.weight": ("F32", shape)})
    elements = math.prod(shape)
    report = sizes(folder)
    assert (report["parameters"], report["weight_bytes"]) == (parameters + elements, data + 4 * elements), kind
    ((what, name),) = questions(report)
    assert what == "tensor" and name.endswith("alien") and report["provisional"], kind
    assert sites(venn(folder, "modes=decode")["runs"][0])[name]["bytes"] == 4 * elements, kind
