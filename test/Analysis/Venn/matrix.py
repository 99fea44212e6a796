# RUN: %pytest %s
"""Each cell of the matrix is what the reports on one model say."""

import os
import pty
import subprocess
from functools import cache

import pytest
from harness import EXAMPLES, assert_near, refusal, report, run, sizes, validate, venn


def matrix(options, model=os.devnull):
    return validate(report("rlx-matrix-report", model, options))


NAMES = sorted(config.parent.name for config in EXAMPLES.glob("*/config.json"))
DEVICES = ["h100-sxm", "mi300x", "m1-max"]


@pytest.fixture(scope="module")
def result():
    return matrix(f"models={EXAMPLES} devices={','.join(DEVICES)} rows=16")


@cache
def on_its_own(name, device):
    return venn(EXAMPLES / name, f"device={device} rows=16 modes=multi_seq")


def test_cells_go_by_model_and_then_by_device(result):
    assert [(cell["model"], cell["device"]) for cell in result["cells"]] == [(m, d) for m in NAMES for d in DEVICES]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NAMES)
def test_a_cell_is_what_the_reports_on_its_model_say(result, name, device):
    (cell,) = (cell for cell in result["cells"] if (cell["model"], cell["device"]) == (name, device))
    model, options = EXAMPLES / cell["model"], f"device={cell['device']} rows=16"
    alone = on_its_own(name, device)
    (step,) = alone["runs"]
    assert cell["fits"] == sizes(model, options)["fits"] and cell["native_share"] == step["share_by_outcome"]["native"]
    assert (cell["verdict"], cell["provisional"]) == (alone["verdict"], alone["provisional"])
    assert_near(cell["tokens_per_second"], 16e6 / step["total_us"], 1e-12)
    gaps = [site["site"] for site in step["sites"] if site["outcome"] not in ("native", "unknown")]
    assert (cell["worst_gap"] or {}).get("site") == next(iter(gaps), None)


def test_some_models_fit_and_some_do_not(result):
    assert {cell["fits"] for cell in result["cells"]} == {True, False}


def test_the_work_list_gathers_the_jobs_of_every_cell(result):
    jobs = {}
    for cell in result["cells"]:
        alone = on_its_own(cell["model"], cell["device"])
        (step,) = alone["runs"]
        for job in (job for job in alone["work"] if job["saved_us"] >= step["total_us"] / 1000):
            if job["kind"] == "investigate":
                continue
            jobs.setdefault((cell["library"], job["kind"], job["subject"], job["change"]), set()).add(cell["model"])
    assert len(jobs) > 2
    assert jobs == {(j["library"], j["kind"], j["subject"], j["change"]): set(j["models"]) for j in result["work"]}


def test_jobs_are_ranked_by_their_models_and_then_their_saving(result):
    ranks = [(len(job["models"]), job["saved_us"]) for job in result["work"]]
    assert ranks == sorted(ranks, reverse=True)


def arguments(form):
    return [os.devnull, "-o", os.devnull, f"--rlx-matrix-report=models={EXAMPLES} output=- format={form}"]


@pytest.mark.parametrize("form", ["md", "json", "html"])
def test_threads_do_not_change_the_report(form):
    command = arguments(form)
    threaded = run(*command, check=True)
    assert threaded.stdout == run(*command, "--mlir-disable-threading").stdout and not threaded.stderr


def test_every_device_is_the_default():
    assert len(matrix("", EXAMPLES / "llama-3.1-8b")["cells"]) == 23


def test_a_model_that_cannot_be_sharded_spoils_only_its_cell():
    models = f"models={EXAMPLES}/qwen3-235b-a22b-fp8,{EXAMPLES}/llama-3.1-8b"
    refused, sharded = matrix(f"{models} devices=b200 tp=8 library=vllm-cuda@017e9f4")["cells"]
    assert "192" in refused["error"] and refused["total_us"] is None and sharded["error"] is None and sharded["fits"]


@pytest.mark.parametrize(
    "options, message",
    [
        pytest.param(f"models={EXAMPLES} devices=abacus", "unknown device 'abacus'", id="device"),
        pytest.param(f"models={EXAMPLES} devices=m4-max enable=aiter", "unknown value 'aiter'", id="switch"),
        pytest.param("", "there is no function", id="no-model"),
    ],
)
def test_bad_options_are_refused(options, message):
    assert message in refusal(os.devnull, f"--rlx-matrix-report={options}")


def test_a_terminal_is_shown_progress():
    ours, theirs = pty.openpty()
    subprocess.run(["rlx-opt", *arguments("html")], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert f"model 1/{len(NAMES)}".encode() in os.read(ours, 4096)
