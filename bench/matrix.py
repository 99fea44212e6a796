"""Time the matrix report of the real configs on every device. Usage: matrix.py BUILD_DIR"""

import os
import sys
import tempfile
from pathlib import Path

from measured import CONFIGS
from usage import rlx_opt, run

LIMIT_SECONDS, LIMIT_MB = 10, 1000


def main(build: Path, scratch: Path) -> int:
    if not CONFIGS.is_dir():
        print(f"skipped the matrix: there is no {CONFIGS}")
        return 0
    missed = False
    print(f"{'all configs on all devices, best of 3':52}{'s':>7}{'MB':>6}")
    for name, flags in [("threads", []), ("no threads", ["--mlir-disable-threading"])]:
        report = f"--rlx-matrix-report=models={CONFIGS} format=json output='{scratch / name}'"
        runs = [run(rlx_opt(build, os.devnull, report, *flags)) for _ in range(3)]
        seconds, megabytes = min(runs).seconds, max(own.megabytes for own in runs)
        over = seconds >= LIMIT_SECONDS or megabytes >= LIMIT_MB
        missed |= over
        print(f"{name:52}{seconds:7.2f}{megabytes:6.0f}{'  MISSED' if over else ''}")
    if (scratch / "threads").read_bytes() != (scratch / "no threads").read_bytes():
        sys.exit("the two reports differ")
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), Path(folder)))
