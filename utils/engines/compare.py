"""Holds what RLX's manifests say against an engine's recorded answers."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from record import Case, Choices, Engine, Record, group

# The kinds of choice that are not `attention`.
KINDS = {"rlx.linear": "linear", "rlx.grouped_linear": "linear", "rlx.expert_linear": "experts"}
KERNELS = ("attention", "linear", "experts")
Cell = dict[str, Any]


@dataclass
class Comparison:
    """Counts answers by device and kind. An answer is one kind's choices in one case, or either side's refusal."""

    asked: Counter[tuple[str, str]] = field(default_factory=Counter)
    agreed: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By device, the cases that the engine could not be asked.
    unanswered: Counter[str] = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)
    # By device, the families behind an answer that agreed, and behind one that did not.
    confirmed: set[tuple[str, str]] = field(default_factory=set)
    contradicted: set[tuple[str, str]] = field(default_factory=set)

    def count(self, device: str, kinds: tuple[str, ...] = (*KERNELS, "refused")) -> tuple[int, int]:
        return sum(self.agreed[device, kind] for kind in kinds), sum(self.asked[device, kind] for kind in kinds)

    def add(self, case: Case, kind: str, ours: object, theirs: object, agrees: bool) -> None:
        self.asked[case.device, kind] += 1
        self.agreed[case.device, kind] += agrees
        if not agrees:
            self.disagreements.append(f"{case.config} {case.device} tp={case.tp} {kind}: {theirs}, but RLX has {ours}")


def predict(
    rlx_opt: Path, cases: list[Case], subjects: Mapping[str, Path], libraries: Mapping[str, str]
) -> Iterator[tuple[Case, Cell]]:
    """The matrix report's cell for each case. Memory is no object, since the engines are not asked about it."""
    for library, tp in sorted({(libraries[case.device], case.tp) for case in cases}):
        own = {case for case in cases if (libraries[case.device], case.tp) == (library, tp)}
        configs, devices = sorted({case.config for case in own}), sorted({case.device for case in own})
        models = "{" + ",".join(f'"{subjects[config]}"' for config in configs) + "}"
        options = f'models={models} devices={",".join(devices)} library="{library}" tp={tp} memory-gb=1e6 cost=bound'
        command = [str(rlx_opt), "/dev/null", "-o", "/dev/null", f"--rlx-matrix-report={options} format=json output=-"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        grid = [Case(config, device, tp) for config in configs for device in devices]
        yield from (pair for pair in zip(grid, json.loads(done.stdout)["cells"], strict=True) if pair[0] in own)


def get_kind(choice: Cell) -> str:
    return KINDS.get(choice["op"], "attention")


def list_choices(cell: Cell) -> Choices:
    choices = group((get_kind(choice), choice["choice"]) for choice in cell["engine"]["choices"])
    return {name: {str(value)} for name, value in cell["engine"]["settings"].items()} | choices


def spell(choices: set[str] | None) -> str:
    return ",".join(sorted(choices)) if choices else "nothing"


def compare_case(
    result: Comparison, case: Case, theirs: Choices, cell: Cell, kinds: list[str], builds_layers: bool
) -> None:
    refusals = {rule["id"] for rule in cell["engine"]["rules"] if rule["finding"] == "refuses"}
    # A kernel that is switched off is missed only when it is called, which no engine is asked about.
    obstacles = refusals.union(cell["missing"] if builds_layers or "refused" in theirs else ())
    refusal = cell["error"] or (obstacles and f"it blocked by {spell(obstacles)}")
    if "refused" in theirs:
        result.add(case, "refused", f"the verdict {cell['verdict']}", spell(theirs["refused"]), bool(refusal))
        return
    if not builds_layers and str(cell["error"]).startswith("cannot shard"):
        result.unanswered[case.device] += 1
        return
    ours = list_choices(cell)
    for kind in kinds:
        # Only a model that has a cache has pages.
        if kind in theirs and (kind in KERNELS or "attention" in theirs) or kind in KERNELS and kind in ours:
            agrees = ours.get(kind) == theirs.get(kind)
            result.add(case, kind, cell["error"] or spell(ours.get(kind)), spell(theirs.get(kind)), agrees)
    if obstacles or not theirs.keys() & KERNELS:
        result.add(case, "refused", refusal, "it loads", not refusal)
    for choice in cell["engine"]["choices"]:
        if get_kind(choice) in kinds:
            is_right = choice["choice"] in theirs.get(get_kind(choice), ())
            (result.confirmed if is_right else result.contradicted).add((case.device, choice["family"]))


def compare(rlx_opt: Path, record: Record, subjects: Mapping[str, Path], engine: Engine) -> Comparison:
    """Leaves out the cases whose config is not among the subjects."""
    result, libraries = Comparison(), engine.libraries
    kinds = sorted({kind for choices in record.values() for kind in choices} - {"refused", "mock-failed"})
    cases = [case for case in record if case.config in subjects and case.device in libraries]
    result.unanswered.update(case.device for case in cases if "mock-failed" in record[case])
    answered = [case for case in cases if "mock-failed" not in record[case]]
    for case, cell in predict(rlx_opt, answered, subjects, libraries):
        compare_case(result, case, record[case], cell, kinds, engine.builds_layers)
    return result
