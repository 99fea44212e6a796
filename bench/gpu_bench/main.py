"""Prepares a kit where there is rlx-opt, and runs it where there is a GPU."""

import argparse
import importlib.util
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import contents, kit
from .driver import BenchError, Driver
from .report import Report, say
from .supervisor import Supervisor

BUDGET_SECONDS = 465
WORKER = (sys.executable, "-P", "-m", f"{__package__}.worker")


def run(options: argparse.Namespace, driver: Driver, worker: Sequence[str]) -> int:
    listed = contents.read(options.kit)
    if listed["arch"] != driver.arch:
        raise BenchError(f"the kit is for {listed['arch']}, but {driver.name} is {driver.arch}; see --device")
    if not importlib.util.find_spec("torch"):
        raise BenchError(f"{sys.executable} has no PyTorch")
    jobs, path = contents.list_jobs(options.kit, listed, options.only), options.results or options.kit / "results.jsonl"
    say(f"{driver.name} ({driver.arch}), with a kit for {listed['device']}. Results go to {path} too.")
    supervisor = Supervisor([*worker, str(options.kit)], options.budget)
    # A worker must not outlive this process, since its kernel may hang.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with path.open("w") as file:
        report = Report(driver.name, file)
        try:
            for job, result in supervisor.run(jobs):
                report.add(job, result)
        finally:
            supervisor.stop()
    return int(not report.finish())


def parse_options() -> argparse.Namespace:
    home = Path(__file__).resolve().parents[1]
    usual = home if (home / "kit.json").exists() else home.parent / "build/gpu-kit"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", nargs="?", type=Path, default=usual, help="the folder of the kit")
    parser.add_argument("--device", help="prepare the kit anew, for this device (default: h100-sxm)")
    parser.add_argument("--only", action="append", default=[], metavar="WORD", help="run what has this in its name")
    parser.add_argument(
        "--budget", type=float, default=BUDGET_SECONDS, metavar="SECONDS", help="end by then (default: %(default)s)"
    )
    parser.add_argument("--results", type=Path, metavar="FILE", help="(default: results.jsonl in the kit)")
    return parser.parse_args()


def main(worker: Sequence[str] = WORKER) -> int:
    options = parse_options()
    try:
        if prepares := bool(options.device) or not (options.kit / "kit.json").exists():
            kit.prepare(options.kit, options.device or "h100-sxm")
            print(f"The kit is ready. Copy {options.kit} to the GPU machine, and run ./gpu in it.")
        try:
            driver = Driver()
        except BenchError as error:
            if not prepares:
                raise
            print(f"Nothing has run here: {error}.")
            return 0
        return run(options, driver, worker)
    except (BenchError, OSError) as error:
        print(f"gpu: error: {error}", file=sys.stderr)
        return 1
