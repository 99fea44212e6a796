# REQUIRES: oracle
# RUN: %pytest %s
"""Whole decoders, through the kernels of each back end, give the logits of the CPU reference."""

import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import SCRATCH
from running import distance, logits, rlx_run
from tiny_models import BITING

DEVICES = ["h100-sxm", "mi300x", "m4-max"]
IN_BF16 = ["llama", "qwen3", "gemma2", "qwen3_moe"]
# These have the other ops and options. In f32, a mistake cannot hide in the rounding.
IN_F32 = ["gpt2", "phi3", "cohere", "granite", "gpt_oss", "llama4_text", "qwen2_moe", "glm4_moe", "gemma4_text"]


@pytest.fixture(scope="module")
def folders():
    folders = {name: Path(SCRATCH.name) / name for name in [*IN_BF16, *IN_F32]}
    for name, folder in folders.items():
        folder.mkdir()
        config = BITING[name] | {"num_hidden_layers": 2} | ({"dtype": "bfloat16"} if name in IN_BF16 else {})
        (folder / "config.json").write_text(json.dumps(config))
    subprocess.run(
        [os.environ["RLX_ORACLE"], Path(__file__).parent / "Inputs/save_logits.py", SCRATCH.name], check=True
    )
    return folders


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", IN_BF16)
def test_bf16_logits_are_within_rounding(folders, name, device):
    folder = folders[name]
    prompts = json.loads((folder / "prompts.json").read_text())

    def check(own, options):
        actual = logits(folder, own, "--on=emulator", f"--device={device}", *options)
        by_row = distance(actual, logits(folder, own, "--activations=model"))
        from_f32 = distance([sum(actual, [])], [sum(logits(folder, own), [])])
        print(f"{name} on {device}: {by_row:.1e} in the worst row; {from_f32:.1e} in all, from f32")
        assert max(by_row, from_f32) <= 2e-2, options

    with ThreadPoolExecutor(2) as pool:
        # A prefill on the matrix unit and then decode; and a batch whose sequences end at different times.
        jobs = [
            pool.submit(check, prompts[:1], ["--steps=16,1", "--variant=attention_wmma"]),
            pool.submit(check, prompts, ["--steps=6,12,1"]),
        ]
    for job in jobs:
        job.result()


@pytest.mark.parametrize("name, device", [(name, DEVICES[index % 3]) for index, name in enumerate(IN_F32)])
def test_f32_logits_agree(folders, name, device):
    tokens = json.loads((folders[name] / "expected.json").read_text())["tokens"]
    actual = logits(folders[name], [tokens], "--on=emulator", f"--device={device}", "--steps=12,1")
    assert distance(actual, logits(folders[name], [tokens])) <= 1e-4


@pytest.mark.parametrize("page", (16, 64))
@pytest.mark.parametrize("device", DEVICES)
def test_one_bundle_serves_ragged_steps(folders, device, page):
    name, options, tolerance = {
        16: ("gpt_oss", [], 1e-4),
        64: ("llama", ["--variant=attention_wmma"], 2e-2),
    }[page]
    draw = random.Random(page)
    prompts = [[draw.randrange(90) for _ in range(length)] for length in (page + 7, 3, 20)]
    options += ["--on=emulator", f"--device={device}", f"--page-tokens={page}", f"--steps={page // 2}", "--ragged=1"]
    alone = [row for prompt in prompts for row in logits(folders[name], [prompt], "--activations=model")]
    assert distance(logits(folders[name], prompts, *options), alone) <= tolerance


def test_generation_gives_the_tokens_of_the_cpu(folders):
    # Without --logits, a prefill keeps only the last row of each sequence.
    request = [folders["gpt2"], "--tokens=5,9,2,70,11", "--tokens=8,1,40,3,3", "--generate=3"]
    assert rlx_run(*request, "--on=emulator").stdout == rlx_run(*request).stdout != ""
