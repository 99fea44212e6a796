"""Prepares a kit where there is rlx-opt, and runs it where there is a GPU."""

import argparse
import importlib.util
import json
import sys
from pathlib import Path

from . import kit, probes
from .driver import BenchError, Driver


def run(folder: Path, driver: Driver) -> int:
    contents = json.loads((folder / "kit.json").read_text())
    if contents.get("schema") != kit.SCHEMA:
        raise BenchError(f"{folder} is not a kit of version {kit.SCHEMA}; remove it, and prepare it again")
    if contents["arch"] != driver.arch:
        raise BenchError(f"the kit is for {contents['arch']}, but {driver.name} is {driver.arch}; see --device")
    if not importlib.util.find_spec("torch"):
        raise BenchError(f"{sys.executable} has no PyTorch")
    # Only now, so that a kit can be prepared without PyTorch.
    from . import checks, timings

    print(f"{driver.name} ({driver.arch}), with a kit for {contents['device']}")
    print("\nIntrinsics, against the PTX ISA")
    passed = [probes.run(probe, folder / "probes", driver) for probe in probes.PROBES]
    print("\nKernels, against float64")
    passed += [checks.run(check, folder / "checks" / check["name"], driver) for check in contents["checks"]]
    print(f"\n{sum(passed)} of {len(passed)} passed")
    if not all(passed):
        print("Nothing is timed, since something is wrong.")
        return 1
    if not (clock := timings.find_clock()):
        print("Nothing is timed, since PyTorch finds no GPU.")
        return 1
    print("\nTimes, with the aims for an H100")
    timings.run(contents, folder / "timings", driver, clock)
    return 0


def main() -> int:
    home = Path(__file__).resolve().parents[1]
    usual = home if (home / "kit.json").exists() else home.parent / "build/gpu-kit"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", nargs="?", type=Path, default=usual, help="the folder of the kit")
    parser.add_argument("--device", help="prepare the kit anew, for this device (default: h100-sxm)")
    options = parser.parse_args()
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
        return run(options.kit, driver)
    except (BenchError, OSError) as error:
        print(f"gpu: error: {error}", file=sys.stderr)
        return 1
