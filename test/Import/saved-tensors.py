# REQUIRES: oracle
# RUN: %python %s %oracle %S/Inputs/save_checkpoints.py
"""The graph has exactly the tensors that transformers saves, with their shapes and types."""

import json
import subprocess
import sys
from pathlib import Path

from harness import SCRATCH, sizes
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
