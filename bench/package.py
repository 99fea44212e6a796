"""Time the `rlx` command and the Python API. Usage: package.py BUILD_DIR [PYTHON_WITH_THE_WHEEL]"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from usage import rlx_opt, run

ROUNDS = 40
MODEL = "examples/llama-3.1-8b"
FURTHER_CALLS = f"""
import statistics, timeit, rlx
print(statistics.median(timeit.repeat(lambda: rlx.venn({MODEL!r}).verdict, number=1, repeat={ROUNDS} + 1)[1:]))
"""


def main(build: Path, python: str) -> int:
    commands = {
        "empty Python": [python, "-c", ""],
        "rlx-opt --venn-report": rlx_opt(build, MODEL, f"--venn-report=output={os.devnull}"),
        "rlx venn": [python, "-m", "rlx", "venn", MODEL, "-o", os.devnull],
    }
    # In turns, so that a busy spell slows the baselines too.
    rounds = [{name: run(command).seconds for name, command in commands.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in commands}
    medians["a further rlx.venn()"] = float(subprocess.check_output([python, "-c", FURTHER_CALLS]))

    limits = {"rlx venn": 0.3, "a further rlx.venn()": 0.02}
    missed = {name for name, limit in limits.items() if medians[name] >= limit}
    print(f"{'median of ' + str(ROUNDS):28}{'ms':>7}{'limit':>7}")
    for name, seconds in medians.items():
        limit = f"{1e3 * limits[name]:.0f}" if name in limits else ""
        print(f"{name:28}{1e3 * seconds:7.1f}{limit:>7}{'  MISSED' if name in missed else ''}")
    return int(bool(missed))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        os.environ["PYTHONPATH"] = f"{sys.argv[1]}/python"
    sys.exit(main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else sys.executable))
