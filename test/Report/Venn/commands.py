# RUN: %pytest %s
"""A kernel that the library lacks and RLX has comes with a command, which works."""

import html
import json
import os
import re
import subprocess

import pytest
from harness import TINY, checkpoint, page, refusal, saved, validate, venn

MODEL = checkpoint(TINY)
# It has no kernel at all.
LIBRARY = saved('schema = "rlx.library/1"\nname = "bare"\nversion = "1"\ncomplete = true\n', "bare.toml")
AFTER_LAST_TOKEN = {"head.final_norm", "head.lm_head", "head.argmax"}


def list_jobs(model, options):
    work = validate(venn(model, f"library={LIBRARY} {options}"))["work"]
    return [job for job in work if job["kind"] == "build"]


def execute(command, model, folder):
    environment = os.environ | {"MODEL": str(model)}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (command, done.stderr)
    return json.loads((folder / "kernels/bundle.json").read_text())


@pytest.mark.parametrize(
    "options, arch",
    [
        ("modes=decode context=100 tp=2 kv-dtype=fp8", "sm_90"),
        ("modes=prefill prefill-rows=24 device=m4-max precision=ffn.*:int4/g64", "metal-m4"),
    ],
)
def test_each_command_compiles_the_sites_of_its_job(tmp_path, options, arch):
    jobs = list_jobs(MODEL, options)
    assert len(jobs) > 5
    for job in jobs:
        bundle = execute(job["command"], MODEL, tmp_path)
        assert {site for launch in bundle["launches"] for site in launch["sites"]} == set(job["sites"])
        assert (bundle["arch"], bundle.get("tp")) == (arch, 2 if "tp=2" in options else None)
        # A prompt has logits for one token.
        assert bundle["rows"] == (1 if set(job["sites"]) <= AFTER_LAST_TOKEN else job["rows"])


@pytest.mark.parametrize(
    "config, options, op, words",
    [
        ({}, "kv-dtype=int3/g16", "rlx.attention", "no kernel"),
        # This shows only once the kernel is built.
        ({"model_type": "mixtral", "num_local_experts": 16384}, "device=m4-max", "rlx.top_k", "shared memory"),
    ],
)
def test_a_kernel_that_rlx_lacks_too_has_no_command(tmp_path, config, options, op, words):
    model = checkpoint(TINY | config)
    jobs = {job["subject"]: job for job in list_jobs(model, f"modes=decode {options}")}
    assert "command" not in jobs[op] and "command" in jobs["rlx.linear"]
    assert words in refusal(model, f"--rlx-compile=sites={jobs[op]['sites'][0]} rows=1 output={tmp_path} {options}")


def test_the_pages_show_the_commands():
    commands = {job["command"] for job in list_jobs(MODEL, "modes=decode")}
    markdown, markup = (page(MODEL, f"library={LIBRARY} modes=decode", form=it) for it in ("md", "html"))
    assert set(re.findall('`(rlx-opt ".*)`', markdown)) == commands
    assert {html.unescape(it) for it in re.findall("<code>(rlx-opt [^-].*?)</code>", markup)} == commands
    assert "RLX can compile it." in markdown.split("\n## ")[0]
    assert "RLX can compile" not in page(MODEL)
