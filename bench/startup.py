"""Time whole runs of rlx-opt beside an empty mlir-opt run. Usage: startup.py BUILD_DIR"""

import os
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROUNDS = 40
MEMORY_LIMIT_MB = 200


@dataclass
class Case:
    name: str
    command: list[str]
    limit: float | None = None
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0

    def measure(self) -> None:
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(self.command[0], self.command, os.environ), 0)
        self.seconds.append(time.perf_counter() - start)
        if status != 0:
            sys.exit(f"failed: {' '.join(self.command)}")
        self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)


def find_mlir_opt(build: Path) -> str:
    found = re.search(r'llvm_tools = "(.*)"', (build / "test/lit.site.cfg.py").read_text())
    assert found
    return f"{found[1]}/mlir-opt"


def main(build: Path, scratch: str) -> int:
    def report(model: str, limit: float, options: str = "") -> Case:
        command = [str(build / "bin/rlx-opt"), f"examples/{model}", "-o", os.devnull]
        return Case(f"{model} {options}", [*command, f"--venn-report=output={scratch}/venn.md {options}"], limit)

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
            case.measure()

    baseline = statistics.median(cases[0].seconds)
    missed = False
    print(f"{'median of ' + str(ROUNDS):52}{'ms':>7}{'ratio':>7}{'limit':>7}{'MB':>6}")
    for case in cases:
        median = statistics.median(case.seconds)
        over = case.limit is not None and (median / baseline > case.limit or case.megabytes >= MEMORY_LIMIT_MB)
        missed |= over
        figures = f"{1e3 * median:7.1f}{median / baseline:7.2f}{case.limit or '':>7}{case.megabytes:6.0f}"
        print(f"{case.name:52}{figures}{'  MISSED' if over else ''}")
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), folder))
