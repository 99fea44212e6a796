# REQUIRES: shared-data, oracle
# RUN: %python %s %oracle %S/Inputs/default_configs.py
"""No default config of transformers gets a wrong parameter count in a report that is not provisional."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT, SCRATCH, SHARED, refusal, run

FILES = ROOT / "data/architectures"
DECODERS = (SHARED / "recent/decoder-types.txt").read_text().split()
WRAPPERS = ["idefics3", "internvl", "kimi_k25", "llava", "llava_next", "llava_onevision", "smolvlm"]
assert len(DECODERS) == 119
subprocess.run([*sys.argv[1:], SCRATCH.name, *DECODERS, *WRAPPERS], check=True)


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


found = {folder.name: judge(folder) for folder in Path(SCRATCH.name).iterdir()}
for outcome in ("exact", "provisional", "refused", "wrong"):
    print(outcome, [kind for kind in DECODERS if found[kind] == outcome])
assert len(found) == len(DECODERS) + 6 * len(WRAPPERS) and not [kind for kind in found if found[kind] == "wrong"]

# Caution is no way out for a type that has a file. One default has no top-k, and another an odd RoPE width.
known = [kind for kind in found if (FILES / f"{kind.split('-')[0].removesuffix('_text')}.toml").exists()]
inexact = {kind: found[kind] for kind in known if found[kind] != "exact"}
assert inexact == {"deepseek_v2": "refused", "glm4_moe": "refused"}, inexact
