"""Time the search of all layouts of DeepSeek-V3 on up to 64 GPUs. Usage: layouts.py BUILD_DIR"""

import json
import sys
import tempfile
from pathlib import Path

from measured import ROOT
from usage import rlx_opt, run

LIMIT_SECONDS = 1


def main(build: Path, output: Path) -> int:
    missed = False
    print(f"{'DeepSeek-V3 on up to 64 GPUs, best of 3':44}{'layouts':>8}{'points':>8}{'s':>7}{'CPU s':>7}")
    for options in ["device=h100-sxm", "device=b200", "device=h200-sxm library=sglang"]:
        report = f"--rlx-serve-report={options} max-gpus=64 output='{output}'"
        best = min(run(rlx_opt(build, ROOT / "examples/deepseek-v3", report)) for _ in range(3))
        found = json.loads(output.read_text())
        over = best.seconds >= LIMIT_SECONDS
        missed |= over
        counts = f"{found['layouts_tried']:8}{len(found['points']):8}"
        print(f"{options:44}{counts}{best.seconds:7.2f}{best.cpu_seconds:7.2f}{'  MISSED' if over else ''}")
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), Path(folder, "serve.json")))
