"""Write the table `serving` of the engines' manifests. Usage: derive_serving.py BUILD_DIR

The build must have the calibrations that ship, since the constants are fitted to what those leave unexplained.
"""

import re
import sys
from pathlib import Path

from measured import ROOT, summarize
from served import LIBRARIES, predict, read_runs
from serving_fit import Run, fit, fit_without_each_model, print_table

NAMES = {"vllm": "vLLM", "sglang": "SGLang"}
CREDIT = """\
# Written by `./dev calibrate`. Fitted to measurements from ai-dynamo/aiconfigurator, copyright NVIDIA Corporation &
# Affiliates, Apache-2.0. Each run's error is that under constants which were fitted to the other models.
"""


def replace_table(library: str, table: str) -> None:
    path = ROOT / f"data/libraries/{library}.toml"
    head, rest = table.split("\n", 1)
    path.write_text(re.sub(r"(?ms)^\[serving\]\n.*?(?=^\[|\Z)", f"{head}\n{CREDIT}{rest}\n", path.read_text()))


def main(build: Path) -> None:
    for engine, library in LIBRARIES.items():
        rows = read_runs(engine)
        points = predict(build, rows, library)
        source = f"a fit to {len(rows)} runs of {NAMES[engine]} on NVIDIA GPUs in ai-dynamo/aiconfigurator@095f58a51c"
        table = print_table(engine, source, fit(rows, points))
        if engine == "vllm":
            replace_table("vllm-rocm", table)
        folds = fit_without_each_model(rows, points)
        for device in sorted({row["device"] for row in rows}):
            # A run without an estimate counts as wrong by 100%.
            ratios = [
                Run(row, point).compare(folds[row["config"]]) if point else (0, 0)
                for row, point in zip(rows, points, strict=True)
                if row["device"] == device
            ]
            tpot, ttft = (
                "{{ median = {:.3f}, p90 = {:.3f} }}".format(*summarize(it)) for it in zip(*ratios, strict=True)
            )
            table += f"error.{device} = {{ runs = {len(ratios)}, tpot = {tpot}, ttft = {ttft} }}\n"
        replace_table(library, table)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
