"""Asks engines which kernels they choose, and lists where RLX's manifests disagree.

Without --python, this installs each engine, and replaces its record and the table `checked` of its manifests.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path

from compare import Comparison, compare
from record import CACHE, ENGINES, Engine, print_list, read_record, write_record
from subjects import ROOT, list_subjects

# llama.cpp is asked about memory, by a script of its own.
NAMES = [*ENGINES, "llama.cpp"]


def print_checked(result: Comparison, devices: list[str]) -> str:
    """The families whose choice the engine confirmed in some case, and contradicted in none."""
    lines = ["[checked]"]
    for device in devices:
        arch = tomllib.loads((ROOT / f"data/devices/{device}.toml").read_text())["arch"]
        families = [family for own, family in result.confirmed - result.contradicted if own == device]
        lines.append(f"{arch} = {print_list(families)}")
    return "\n".join(lines) + "\n"


def update_manifests(engine: Engine, result: Comparison) -> dict[Path, str]:
    """The text of each manifest, with its table `checked` up to date at its end."""
    texts = {}
    for library in sorted(set(engine.libraries.values())):
        path = Path(library) if library.endswith(".toml") else ROOT / f"data/libraries/{library}.toml"
        rest = re.sub(r"(?ms)^\[checked\]\n.*?(?=^\[|\Z)", "", path.read_text()).rstrip()
        devices = [device for device, own in engine.libraries.items() if own == library]
        texts[path] = f"{rest}\n\n{print_checked(result, devices)}"
    return texts


def report(engine: Engine, result: Comparison) -> None:
    print(*result.disagreements, sep="\n")
    for device in engine.libraries:
        kinds = sorted(kind for own, kind in result.asked if own == device)
        counts = ", ".join("{} {} of {}".format(kind, *result.count(device, (kind,))) for kind in kinds)
        agreed, asked = result.count(device)
        print(f"{engine.name} on {device}: {agreed / max(asked, 1):.1%} of {asked} agree ({counts});", end=" ")
        print(f"{result.unanswered[device]} cases have no answer")


def check(engine: Engine, options: argparse.Namespace, subjects: dict[str, Path]) -> None:
    devices = options.devices or engine.libraries
    libraries = {device: options.library or engine.libraries[device] for device in devices}
    engine = replace(engine, libraries=libraries, tp=options.tp or engine.tp)
    # Only the whole check of the release may replace what is committed.
    is_whole = not (options.python or options.library or options.models or options.devices or options.tp)
    if options.recorded:
        record = read_record(engine.record_path)
    else:
        CACHE.mkdir(parents=True, exist_ok=True)
        record = engine.ask(options.python or engine.install(), subjects, CACHE / engine.name)
        print(f"The reasons for refusals are in {CACHE}/{engine.name}-*.log", file=sys.stderr)
        if is_whole:
            write_record(record, engine.record_path)
        if is_whole and engine.registry:
            engine.update_registry(engine.install())
            subprocess.check_call(["cmake", "--build", options.build, "--target", "rlx-opt"], stdout=sys.stderr)
    result = compare(options.build / "bin/rlx-opt", record, subjects, engine)
    report(engine, result)
    if (is_whole or options.mark) and (result.confirmed or result.contradicted):
        for path, text in update_manifests(engine, result).items():
            path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev engines", description=__doc__)
    parser.add_argument("engines", nargs="*", metavar="ENGINE", help=f"of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--recorded", action="store_true", help="compare with the record, and ask no engine")
    parser.add_argument("--python", type=Path, help="ask the engine that is installed for this Python")
    parser.add_argument("--library", help="the manifest to compare with (default: the built-in one)")
    parser.add_argument("--mark", action="store_true", help="write the table `checked` into that manifest")
    parser.add_argument("--models", nargs="+", type=Path, help="checkpoint folders (default: every config at hand)")
    parser.add_argument("--devices", nargs="+", help="of those that the engine is recorded on (default: all)")
    parser.add_argument("--tp", nargs="+", type=int, help="tensor-parallel sizes (default: those of the record)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.engines:
        if name not in NAMES:
            parser.error(f"unknown engine '{name}'; choose from: {', '.join(NAMES)}")
    engines = [ENGINES[name] for name in options.engines or ENGINES if name in ENGINES]
    if (options.python or options.library) and len(engines) != 1:
        parser.error("name the one engine that --python and --library are for")
    if options.mark and not (options.library or "").endswith(".toml"):
        parser.error("--mark needs the path of a manifest as --library")
    for device in options.devices or ():
        if any(device not in engine.libraries for engine in engines):
            parser.error(f"'{device}' is not a device on which each of these engines can be asked")
    for folder in options.models or ():
        if not (folder / "config.json").is_file():
            parser.error(f"{folder} holds no config.json")

    with tempfile.TemporaryDirectory() as scratch:
        subjects = {str(folder): folder for folder in options.models or ()} or list_subjects(Path(scratch))
        for engine in engines:
            check(engine, options, subjects)
    if "llama.cpp" in options.engines or not (options.engines or options.models):
        flags = ["--build", options.build] + ["--recorded"] * options.recorded
        subprocess.check_call([sys.executable, Path(__file__).with_name("llama_cpp.py"), *flags])


if __name__ == "__main__":
    main()
