"""Runs jobs in a worker process, so that a fault or a hang costs one result, and ends within a budget of time."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .jobs import Job, Result, Status

# Importing PyTorch from a cold disk is slow.
START_SECONDS = 120
# A process whose kernel hangs may take a while to go. The budget keeps this much back for that.
STOP_SECONDS = 10


def find_limit(job: Job) -> float:
    """Far more seconds than a job should need, since the first use of a library loads it."""
    if job.section != "timings":
        return 20
    if job.entry["kind"] in ("step", "any_step"):
        return 150 if job.entry.get("compiled") else 90
    return 45


class Worker:
    def __init__(self, command: Sequence[str]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        home = str(Path(__file__).resolve().parents[1])
        path = os.pathsep.join(filter(None, [home, os.environ.get("PYTHONPATH")]))
        with theirs:
            # A session of its own lets the compilers that it starts be ended with it.
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": path},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    def ask(self, job: Job | None, seconds: float) -> Result:
        """Without a job, this waits for the worker to be ready."""
        try:
            if job:
                self.connection.send(job)
            if not self.connection.poll(seconds):
                return Result(Status.HUNG, f"no answer in {seconds:.0f} s", spoils_worker=True)
            result: Result = self.connection.recv()
        except (EOFError, OSError):
            return Result(Status.FAILED, "the worker died", spoils_worker=True)
        return result

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_SECONDS)
        self.connection.close()


class Supervisor:
    def __init__(self, command: Sequence[str], budget: float, limit: Callable[[Job], float] = find_limit) -> None:
        self.command, self.limit = command, limit
        self.deadline = time.monotonic() + budget - STOP_SECONDS
        self.worker: Worker | None = None
        self.obstacle = ""
        """Why nothing more can run."""

    def ask(self, worker: Worker, job: Job | None, limit: float) -> Result:
        left = max(self.deadline - time.monotonic(), 0)
        result = worker.ask(job, min(limit, left))
        if result.spoils_worker:
            self.stop()
        if result.status == Status.HUNG and left < limit:
            self.obstacle = "the budget of time is spent"
        elif not job and result.status != Status.OK:
            self.obstacle = f"no worker starts: {result.detail}"
        return Result(Status.SKIPPED, self.obstacle) if self.obstacle else result

    def run_job(self, job: Job) -> Result:
        if not self.obstacle and time.monotonic() >= self.deadline:
            self.obstacle = "the budget of time is spent"
        if not self.obstacle and not self.worker:
            self.worker = Worker(self.command)
            self.ask(self.worker, None, START_SECONDS)
        if self.obstacle or not self.worker:
            return Result(Status.SKIPPED, self.obstacle)
        return self.ask(self.worker, job, self.limit(job))

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Result]]:
        pending = list(jobs)
        while pending:
            job = pending.pop(0)
            result = self.run_job(job)
            yield job, result
            if result.status in (Status.FAILED, Status.HUNG) and job.families:
                # The family's other jobs may well do the same, and would use up everyone's time.
                pending.sort(key=lambda own: job.families <= own.families)

    def stop(self) -> None:
        if self.worker:
            self.worker.stop()
            self.worker = None
