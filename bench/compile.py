"""Time the compilation of a decode step of Llama-3.1-8B. Usage: compile.py BUILD_DIR"""

import sys
import tempfile
from pathlib import Path

from usage import rlx_opt, run

LIMIT_SECONDS = 3
MODEL = Path(__file__).parent.parent / "examples/llama-3.1-8b"
TARGETS = "sm_80 sm_89 sm_90 sm_100 sm_120 sm_121 gfx90a gfx942 gfx950 gfx1100 metal-m1 metal-m2 metal-m3 metal-m4"


def main(build: Path, scratch: Path) -> int:
    missed = False
    print(f"{'compiling Llama-3.1-8B at one row':52}{'s':>7}{'MB':>6}")
    for target in TARGETS.split():
        options = f"--rlx-compile=device={target} rows=1 output='{scratch / target}'"
        seconds, _, megabytes = run(rlx_opt(build, MODEL, options))
        over = seconds >= LIMIT_SECONDS
        missed |= over
        print(f"{target:52}{seconds:7.2f}{megabytes:6.0f}{'  MISSED' if over else ''}")
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), Path(folder)))
