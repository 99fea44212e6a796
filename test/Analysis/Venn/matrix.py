# RUN: %python %s
"""Each cell of the matrix is what the reports on one model say."""

import os
import pty
import subprocess

from harness import EXAMPLES, assert_near, refusal, report, run, sizes, validate, venn


def matrix(options, model=os.devnull):
    return validate(report("rlx-matrix-report", model, options))


NAMES = sorted(config.parent.name for config in EXAMPLES.glob("*/config.json"))
DEVICES = ["h100-sxm", "mi300x", "m1-max"]
result = matrix(f"models={EXAMPLES} devices={','.join(DEVICES)} rows=16")
assert [(cell["model"], cell["device"]) for cell in result["cells"]] == [(m, d) for m in NAMES for d in DEVICES]
jobs = {}
for cell in result["cells"]:
    model, options = EXAMPLES / cell["model"], f"device={cell['device']} rows=16"
    alone = venn(model, f"{options} modes=multi_seq")
    (step,) = alone["runs"]
    assert cell["fits"] == sizes(model, options)["fits"] and cell["native_share"] == step["share_by_outcome"]["native"]
    assert (cell["verdict"], cell["provisional"]) == (alone["verdict"], alone["provisional"])
    assert_near(cell["tokens_per_second"], 16e6 / step["total_us"], 1e-12)
    gaps = [site["site"] for site in step["sites"] if site["outcome"] not in ("native", "unknown")]
    assert (cell["worst_gap"] or {}).get("site") == next(iter(gaps), None)
    for job in (job for job in alone["work"] if job["saved_us"] >= step["total_us"] / 1000):
        if job["kind"] == "investigate":
            continue
        jobs.setdefault((cell["library"], job["kind"], job["subject"], job["change"]), set()).add(cell["model"])
assert {cell["fits"] for cell in result["cells"]} == {True, False} and len(jobs) > 2
assert jobs == {(j["library"], j["kind"], j["subject"], j["change"]): set(j["models"]) for j in result["work"]}
ranks = [(len(job["models"]), job["saved_us"]) for job in result["work"]]
assert ranks == sorted(ranks, reverse=True)

for form in ("md", "json", "html"):
    command = [os.devnull, "-o", os.devnull, f"--rlx-matrix-report=models={EXAMPLES} output=- format={form}"]
    threaded = run(*command, check=True)
    assert threaded.stdout == run(*command, "--mlir-disable-threading").stdout and not threaded.stderr

assert len(matrix("", EXAMPLES / "llama-3.1-8b")["cells"]) == 16
refused, sharded = matrix(f"models={EXAMPLES}/qwen3-235b-a22b-fp8,{EXAMPLES}/llama-3.1-8b devices=b200 tp=8")["cells"]
assert "192" in refused["error"] and refused["total_us"] is None and sharded["error"] is None and sharded["fits"]
for options, message in [
    (f"models={EXAMPLES} devices=abacus", "unknown device 'abacus'"),
    (f"models={EXAMPLES} devices=m4-max enable=aiter", "unknown value 'aiter'"),
    ("", "there is no function"),
]:
    assert message in refusal(os.devnull, f"--rlx-matrix-report={options}"), options

ours, theirs = pty.openpty()
subprocess.run(["rlx-opt", *command], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
assert f"model 1/{len(NAMES)}".encode() in os.read(ours, 4096)
