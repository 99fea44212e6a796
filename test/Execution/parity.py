# REQUIRES: oracle
# RUN: %pytest %s
"""Logits equal transformers', for a prompt and for cached decode; and would not without each feature."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from cases import named
from harness import SCRATCH, run, saved
from running import distance, logits, pack, rlx_run
from tiny_models import BITING, MODELS, TRAINED, rope

TOLERANCE = 1e-4
CONFIGS = dict(BITING)
CONFIGS["mxfp4"] = CONFIGS["gpt_oss"] | {"intermediate_size": 96}
# These scale by the length of the sequence, so only a whole prompt equals transformers' single pass.
FACTORS = {"short_factor": [1.0 + i / 8 for i in range(8)], "long_factor": [2.0 + i for i in range(8)]}
WHOLE = {
    "longrope": MODELS["phi3"] | {"model_type": "phi3"} | TRAINED | rope(rope_type="longrope", **FACTORS),
    "dynamic": CONFIGS["llama"] | rope(rope_type="dynamic", factor=4.0) | {"max_position_embeddings": 8},
}
FOLDERS = {name: Path(SCRATCH.name) / name for name in CONFIGS | WHOLE}


@pytest.fixture(scope="module", autouse=True)
def save_checkpoints():
    for name, config in (CONFIGS | WHOLE).items():
        FOLDERS[name].mkdir()
        (FOLDERS[name] / "config.json").write_text(json.dumps(config))
    subprocess.run(
        [os.environ["RLX_ORACLE"], Path(__file__).parent / "Inputs/save_logits.py", SCRATCH.name], check=True
    )


def expected(name):
    return json.loads((FOLDERS[name] / "expected.json").read_text())


def error(name, *options):
    return distance(logits(FOLDERS[name], [expected(name)["tokens"]], *options), expected(name)["logits"])


def graph(name, *passes, edit=lambda text: text):
    done = run(FOLDERS[name], *passes)
    assert done.returncode == 0, done.stderr
    return f"--ir={saved(edit(done.stdout), 'model.mlir')}"


@pytest.mark.parametrize("name", FOLDERS)
def test_logits_equal_those_of_transformers(name):
    value = error(name, "--steps=14" if name in WHOLE else "--steps=9,1")
    print(f"{name}: {value:.1e}")
    assert value <= TOLERANCE


@pytest.mark.parametrize(
    "name, pattern, replacement",
    named(
        {
            "rope-scaling": ("llama", r"scaling llama3 (.*)scaling_params = \{.*?\}, ", r"\1"),
            "window": ("mistral", r", window = 4 : i64", ""),
            "attention-softcap": ("gemma2", r", softcap = \S+ : f64", ""),
            "logit-softcap": ("gemma2", r"\{cap = \S+", "{cap = 1.0e+04"),
            "sinks": ("gpt_oss", r" sinks %\w+(.*), !rlx.weight<4, f32>", r"\1"),
        }
    ),
)
def test_logits_differ_without_a_feature(name, pattern, replacement):
    assert error(name, graph(name, edit=lambda text: re.sub(pattern, replacement, text))) > 100 * TOLERANCE


def without_rope(text):
    """Each RoPE's users get its operands."""
    for results, query, key in re.findall(r"(%\w+):2 = rlx\.rope (%[\w#]+), (%[\w#]+)", text):
        text = text.replace(f"{results}#0", query).replace(f"{results}#1", key)
    return text


def test_logits_differ_without_rope():
    assert error("qwen3", graph("qwen3", edit=without_rope)) > 100 * TOLERANCE


@pytest.mark.parametrize("name", ("gemma2", "gpt2", "gpt_oss", "deepseek_v3", "qwen3_next", "nemotron_h"))
def test_batching_and_fusion_keep_the_logits(name):
    folder, tokens = FOLDERS[name], expected(name)["tokens"]
    prompts = [tokens[3:8], tokens, tokens[:-2:-1]]
    alone = [row for prompt in prompts for row in logits(folder, [prompt], "--steps=1")]
    # Prompts together, then a batch of single tokens, then steps that verify several.
    assert distance(logits(folder, prompts, "--steps=3,1,4"), alone) < 1e-5
    assert distance(logits(folder, prompts, "--steps=5", "--ragged=7"), alone) < 1e-5
    rewritten = graph(name, "--canonicalize", "--cse", "--rlx-fuse", "--canonicalize", "--cse")
    assert distance(logits(folder, prompts, "--steps=3,1,4", rewritten), alone) < 1e-5


def test_each_prompt_ends_at_its_own_stop_token():
    command = [FOLDERS["llama"], "--tokens=1,2,3", "--tokens=4,5", "--generate=8"]
    free = [line.split(",") for line in rlx_run(*command).stdout.split()]
    stop = next(token for token in free[0][:4] if token not in free[1][:6])
    cut = [tokens[: tokens.index(stop) + 1] if stop in tokens else tokens for tokens in free]
    assert rlx_run(*command, f"--stop=95000,{stop}").stdout.split() == [",".join(tokens) for tokens in cut]


def test_values_lead_from_the_embedding_to_the_logits():
    path = saved(b"", "values.safetensors")
    rows = logits(FOLDERS["llama"], [expected("llama")["tokens"]], f"--values={path}", "--generate=3")
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    ops = json.loads(header["__metadata__"]["ops"])
    assert (ops[0]["site"], ops[0]["weights"]) == ("embed.lookup", ["model.embed_tokens.weight"])
    assert (ops[1]["site"], ops[1]["layer"], ops[1]["operands"][0]) == ("attn.norm", 0, "0.0")
    [head] = [index for index, op in enumerate(ops) if op["site"] == "head.lm_head"]
    last = header[f"{head}.0"]
    assert (last["dtype"], last["shape"]) == ("F32", [14, 96])
    assert data[start:][slice(*last["data_offsets"])] == pack("f", [value for row in rows for value in row])
    assert "needs --on=cpu" in rlx_run(FOLDERS["llama"], "--tokens=1", f"--values={path}", "--on=emulator").stderr
