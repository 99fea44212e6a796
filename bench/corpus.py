"""Compile the decode step and the prefill of every real config. Usage: corpus.py BUILD_DIR"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measured import CONFIGS
from usage import rlx_opt

TARGETS = {CONFIGS: ["sm_90", "gfx942", "metal-m4"], CONFIGS.parent / "recent": ["sm_90"]}


def compiles(build: Path, model: Path, options: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = model if (model / "config.json").exists() else model / "params.json"
        command = rlx_opt(build, source, f"--rlx-compile={options} output='{folder}'")
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(f"  {model.name}, {options}: {done.stderr.partition('error: ')[2].partition(chr(10))[0]}")
    return not done.returncode


def main(build: Path) -> int:
    if not CONFIGS.is_dir():
        print(f"skipped the corpus: there is no {CONFIGS}")
        return 0
    missed = False
    print(f"{'compiling decode and prefill':36}{'models':>10}{'s':>7}")
    for folder, targets in TARGETS.items():
        models = sorted(path for path in folder.iterdir() if path.is_dir())
        for target in targets:
            start, runs = time.monotonic(), [f"device={target} {mode}" for mode in ("rows=1", "modes=prefill")]
            count = sum(all(compiles(build, model, run) for run in runs) for model in models)
            missed |= count < len(models)
            share, seconds = f"{count} of {len(models)}", time.monotonic() - start
            print(f"{folder.name + ' for ' + target:36}{share:>10}{seconds:7.0f}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
