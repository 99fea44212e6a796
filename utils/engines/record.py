"""Installs an engine, asks it about configs, and keeps its answers as a table."""

import csv
import json
import os
import re
import subprocess
import sys
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from subjects import ROOT

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rlx/engines"


class Case(NamedTuple):
    config: str
    device: str
    tp: int


# By kind, such as "attention", each distinct choice in a model.
Choices = dict[str, set[str]]
Record = dict[Case, Choices]


@dataclass
class Engine:
    name: str
    version: str
    script: str
    tp: list[int]
    # RLX's manifest of the engine, by device.
    libraries: dict[str, str]
    conda: list[str]
    pip: list[str] = field(default_factory=list)
    pip_alone: list[str] = field(default_factory=list)
    # The file whose rules list the models that the engine registers, if its script can give them.
    registry: str = ""
    # An engine that only resolves its arguments cannot say whether a model shards, or has all its kernels.
    builds_layers: bool = True

    @property
    def record_path(self) -> Path:
        return ROOT / f"test/Engines/Inputs/{self.name}-{self.version}.tsv"

    def install(self) -> Path:
        """Returns the Python of a cached environment that has the engine."""
        prefix = CACHE / f"{self.name}-{self.version}"
        python, complete = prefix / "bin/python", prefix / "complete"
        if not complete.exists():
            print(f"installing {self.name} {self.version} into {prefix}", file=sys.stderr)
            subprocess.check_call(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *self.conda])
            for packages, flags in ((self.pip, []), (self.pip_alone, ["--no-deps"])):
                if pinned := [package.format(version=self.version) for package in packages]:
                    subprocess.check_call([python, "-m", "pip", "install", "-q", *flags, *pinned])
            complete.touch()
        return python

    def update_registry(self, python: Path) -> None:
        """Replaces each list that stands as `unless.class` or `unless.wrapper_type`."""
        answer = subprocess.check_output([python, HERE / self.script, "registry"], text=True)
        text = (ROOT / self.registry).read_text()
        for fact, names in json.loads(answer.splitlines()[-1]).items():
            text = re.sub(rf"(?ms)^unless\.{fact} = \[$.*?^\]$", f"unless.{fact} = {print_list(names)}", text)
        (ROOT / self.registry).write_text(text)

    def ask(self, python: Path, subjects: Mapping[str, Path], log: Path) -> Record:
        """The reason for each refusal or failure goes to `log`."""

        def ask_about(device: str) -> Record:
            cases = [Case(name, device, tp) for name in subjects for tp in self.tp]
            questions = "".join(f"{subjects[case.config].resolve()}\t{case.tp}\n" for case in cases)
            with (log.parent / f"{log.name}-{device}.log").open("w") as errors:
                command = [python, HERE / self.script, Path(device)]
                done = subprocess.run(command, input=questions, stdout=subprocess.PIPE, stderr=errors, text=True)
            if done.returncode != 0:
                sys.exit(f"{self.name} could not be asked about {device}; see {errors.name}")
            return {case: group(json.loads(line)) for case, line in zip(cases, done.stdout.splitlines(), strict=True)}

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return {case: answer for part in pool.map(ask_about, self.libraries) for case, answer in part.items()}


ENGINES = {path.stem: Engine(path.stem, **tomllib.loads(path.read_text())) for path in sorted(HERE.glob("*.toml"))}


def print_list(names: Iterable[str]) -> str:
    """In TOML."""
    items = " ".join(f'"{name}",' for name in sorted(names))
    lines = textwrap.wrap(items, 120, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(["[", *lines, "]"])


def group(pairs: Iterable[tuple[str, str]]) -> Choices:
    choices: Choices = {}
    for kind, choice in pairs:
        choices.setdefault(kind, set()).add(choice)
    return choices


def write_record(record: Record, path: Path) -> None:
    kinds = sorted({kind for choices in record.values() for kind in choices})
    with path.open("w", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow([*Case._fields, *kinds])
        for case, choices in sorted(record.items()):
            table.writerow([*case, *(",".join(sorted(choices.get(kind, "-"))) for kind in kinds)])


def read_record(path: Path) -> Record:
    with path.open(newline="") as file:
        return {
            Case(row.pop("config"), row.pop("device"), int(row.pop("tp"))): {
                kind: set(cell.split(",")) for kind, cell in row.items() if cell != "-"
            }
            for row in csv.DictReader(file, delimiter="\t")
        }
