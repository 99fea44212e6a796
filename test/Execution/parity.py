# REQUIRES: oracle
# RUN: %python %s %oracle %S/Inputs/save_logits.py
"""Logits equal transformers', for a prompt and for cached decode; and would not without each feature."""

import json
import re
import subprocess
import sys
from pathlib import Path

from harness import SCRATCH, run, saved
from running import distance, logits
from tiny_models import BITING, MODELS, TRAINED, rope

TOLERANCE = 1e-4
configs = dict(BITING)
configs["mxfp4"] = configs["gpt_oss"] | {"intermediate_size": 96}
# These scale by the length of the sequence, so only a whole prompt equals transformers' single pass.
FACTORS = {"short_factor": [1.0 + i / 8 for i in range(8)], "long_factor": [2.0 + i for i in range(8)]}
WHOLE = {
    "longrope": MODELS["phi3"] | {"model_type": "phi3"} | TRAINED | rope(rope_type="longrope", **FACTORS),
    "dynamic": configs["llama"] | rope(rope_type="dynamic", factor=4.0) | {"max_position_embeddings": 8},
}

folders = {name: Path(SCRATCH.name) / name for name in configs | WHOLE}
for name, config in (configs | WHOLE).items():
    folders[name].mkdir()
    (folders[name] / "config.json").write_text(json.dumps(config))
subprocess.run([*sys.argv[1:], SCRATCH.name], check=True)
expected = {name: json.loads((folder / "expected.json").read_text()) for name, folder in folders.items()}


def error(name, *options):
    return distance(logits(folders[name], [expected[name]["tokens"]], *options), expected[name]["logits"])


def graph(name, *passes, edit=lambda text: text):
    done = run(folders[name], *passes)
    assert done.returncode == 0, done.stderr
    return f"--ir={saved(edit(done.stdout), 'model.mlir')}"


errors = {name: error(name, "--steps=14" if name in WHOLE else "--steps=9,1") for name in folders}
print(*(f"{name}: {value:.1e}" for name, value in errors.items()), sep="\n")
assert max(errors.values()) <= TOLERANCE

for name, pattern, replacement in [
    ("llama", r"scaling llama3 (.*)scaling_params = \{.*?\}, ", r"\1"),
    ("mistral", r", window = 4 : i64", ""),
    ("gemma2", r", softcap = \S+ : f64", ""),
    ("gemma2", r"\{cap = \S+", "{cap = 1.0e+04"),
    ("gpt_oss", r" sinks %\w+(.*), !rlx.weight<4, f32>", r"\1"),
]:
    assert error(name, graph(name, edit=lambda text: re.sub(pattern, replacement, text))) > 100 * TOLERANCE, pattern  # noqa: B023


def without_rope(text):
    """Each RoPE's users get its operands."""
    for query, key, own_query, own_key in re.findall(r"(%\w+), (%\w+) = rlx\.rope (%\w+), (%\w+)", text):
        text = re.sub(rf"{key}\b(?! =)", own_key, re.sub(rf"{query}\b(?!, %\w+ =)", own_query, text))
    return text


assert error("qwen3", graph("qwen3", edit=without_rope)) > 100 * TOLERANCE

for name in ("gemma2", "gpt2", "gpt_oss", "deepseek_v3", "qwen3_next", "nemotron_h"):
    folder, tokens = folders[name], expected[name]["tokens"]
    prompts = [tokens[3:8], tokens, tokens[:-2:-1]]
    alone = [row for prompt in prompts for row in logits(folder, [prompt], "--steps=1")]
    # Prompts together, then a batch of single tokens, then steps that verify several.
    assert distance(logits(folder, prompts, "--steps=3,1,4"), alone) < 1e-5, name
    rewritten = graph(name, "--canonicalize", "--cse", "--rlx-fuse", "--canonicalize", "--cse")
    assert distance(logits(folder, prompts, "--steps=3,1,4", rewritten), alone) < 1e-5, name
