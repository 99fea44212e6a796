# RUN: %pytest %s
"""In bench/gpu, a job that faults, dies or hangs costs one result, and a run ends within its budget."""

import io
import json
import sys

import pytest
from harness import ROOT

sys.path.insert(0, str(ROOT / "bench"))
from gpu_bench import supervisor
from gpu_bench.jobs import Job, Result, Status
from gpu_bench.report import Report

# Does what the name of a job says, and answers with its own process id.
WORKER = """
import os, sys, time
from multiprocessing.connection import Connection
from gpu_bench.jobs import Result, Status
connection = Connection(int(sys.argv[-1]))
connection.send(Result(Status.OK))
while name := connection.recv().name:
    if name == "dies":
        os._exit(1)
    time.sleep(1000 * (name == "hangs"))
    status = {"faults": Status.FAILED, "errs": Status.WRONG}.get(name, Status.OK)
    connection.send(Result(status, str(os.getpid()), spoils_worker=name == "faults"))
"""


def run(*jobs, program=WORKER, budget=1000, hang_limit=0.1):
    """A job is its name, and then its families."""
    own = supervisor.Supervisor(
        [sys.executable, "-c", program], budget, lambda job: hang_limit if job.name == "hangs" else 100
    )
    listed = [Job("checks", {"name": job.split()[0], "families": job.split()[1:]}) for job in jobs]
    try:
        return {job.name: result for job, result in own.run(listed)}
    finally:
        own.stop()


@pytest.mark.parametrize(
    "name, status", [("faults", "FAILED"), ("dies", "FAILED"), ("hangs", "HUNG"), ("errs", "WRONG")]
)
def test_one_bad_job_costs_one_result(name, status):
    results = run("before", name, "after")
    assert [own.status for own in results.values()] == ["ok", status, "ok"]
    assert (results["before"].detail == results["after"].detail) == (status == "WRONG")


def test_jobs_of_a_family_that_hung_run_last():
    assert list(run("hangs wgmma", "step stream wgmma", "gemv stream", "norm")) == ["hangs", "gemv", "norm", "step"]


def test_budget_ends_a_job_and_skips_the_rest():
    results = run("hangs", "after", budget=supervisor.STOP_SECONDS + 0.5, hang_limit=1000)
    assert list(results.values()) == [Result(Status.SKIPPED, "the budget of time is spent")] * 2


def test_worker_that_cannot_start_skips_everything():
    results = run("first", "second", program="")
    assert list(results.values()) == [Result(Status.SKIPPED, "no worker starts: the worker died")] * 2


def test_result_is_saved_at_once_and_judged_again_when_its_peer_has_run(capsys):
    report = Report("a GPU", file := io.StringIO())
    aims = [{"share": 2.3, "peers": ["bf16"]}, {"share": 1, "peers": ["cuDNN", "Flash"]}]
    rivals = {"cuDNN": 9, "Flash": 3, "other": 1}
    report.add(
        Job("timings", {"name": "int4", "baseline": "bf16", "aims": aims}), Result(Status.OK, us=4, rivals=rivals)
    )
    assert json.loads(file.getvalue())["rivals"] == rivals
    assert "the aim of 230% of bf16 is not judged" in capsys.readouterr().out
    report.add(Job("timings", {"name": "bf16"}), Result(Status.OK, us=10))
    assert report.finish()
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "Of 2 aims, 1 are met, 1 missed and 0 not judged.",
        "  int4: 75.0% of the speed of Flash; the aim of 100% is MISSED",
    ]
