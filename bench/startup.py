"""Time whole runs of rlx-opt beside an empty mlir-opt run. Usage: startup.py BUILD_DIR"""

import os
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from usage import Usage, rlx_opt, run

ROUNDS = 40
MEMORY_LIMIT_MB = 200


@dataclass
class Case:
    name: str
    command: list[str]
    limit: float | None = None
    runs: list[Usage] = field(default_factory=list)


def find_mlir_opt(build: Path) -> str:
    found = re.search(r'llvm_tools = "(.*)"', (build / "test/lit.site.cfg.py").read_text())
    assert found
    return f"{found[1]}/mlir-opt"


def main(build: Path, scratch: str) -> int:
    def report(model: str, limit: float, options: str = "") -> Case:
        flag = f"--venn-report=output={scratch}/venn.md {options}"
        return Case(f"{model} {options}", rlx_opt(build, f"examples/{model}", flag), limit)

    cases = [
        Case("empty mlir-opt", [find_mlir_opt(build), os.devnull, "-o", os.devnull]),
        report("llama-3.1-8b", 2),
        report("qwen3-235b-a22b-fp8", 5),
        report("qwen3-235b-a22b-fp8", 5, "against=examples/llama-3.1-8b"),
        report("deepseek-v3", 8),
        report("deepseek-v3", 8, "tp=8 kv-dtype=fp8"),
    ]
    # In turns, so that a busy spell slows the baseline too.
    for _ in range(ROUNDS):
        for case in cases:
            case.runs.append(run(case.command))

    baseline = statistics.median(own.seconds for own in cases[0].runs)
    missed = False
    print(f"{'median of ' + str(ROUNDS):52}{'ms':>7}{'ratio':>7}{'limit':>7}{'MB':>6}")
    for case in cases:
        median = statistics.median(own.seconds for own in case.runs)
        megabytes = max(own.megabytes for own in case.runs)
        over = case.limit is not None and (median / baseline > case.limit or megabytes >= MEMORY_LIMIT_MB)
        missed |= over
        figures = f"{1e3 * median:7.1f}{median / baseline:7.2f}{case.limit or '':>7}{megabytes:6.0f}"
        print(f"{case.name:52}{figures}{'  MISSED' if over else ''}")
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), folder))
