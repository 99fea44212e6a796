"""The process that uses the GPU. It runs one job after another, until its supervisor ends it."""

import os
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from . import checks, probes, timings
from .bundle import Bundle
from .clock import Clock, find_clock
from .driver import Driver
from .jobs import Job, Result, Status, summarize


def run(job: Job, folder: Path, driver: Driver, clock: Clock | None) -> Result:
    folder /= job.section
    if job.section == "probes":
        probe = next(own for own in probes.PROBES if own.name == job.name)
        return Result(Status.OK if probes.run(probe, folder, driver) else Status.WRONG)
    if job.section == "checks":
        return checks.run(job.entry, Bundle(folder / job.name, driver))
    if not clock:
        return Result(Status.SKIPPED, "PyTorch finds no GPU")
    if job.entry["kind"] == "copy":
        return timings.time_copy(clock)
    return timings.run(job.entry, Bundle(folder / job.entry.get("bundle", job.name), driver), clock)


def serve(make_clock: Callable[[], Clock | None] = find_clock) -> None:
    """The last two arguments of the process are the kit, and the descriptor of its connection."""
    folder, connection = Path(sys.argv[-2]), Connection(int(sys.argv[-1]))
    os.set_inheritable(connection.fileno(), False)
    try:
        driver = Driver()
        driver.enter_context()
        clock = make_clock()
        connection.send(Result(Status.OK))
        while True:
            result = run(connection.recv(), folder, driver, clock)
            # A fault must be blamed on the job that caused it.
            driver.synchronize()
            connection.send(result)
    except EOFError:
        pass
    # After a fault, every call of the driver fails, so only a new process can go on.
    except Exception as error:
        connection.send(Result(Status.FAILED, summarize(error), spoils_worker=True))


if __name__ == "__main__":
    serve()
