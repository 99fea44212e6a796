"""What a process costs, for the scripts on speed and memory."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple


class Usage(NamedTuple):
    """Ordered by the elapsed time."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def rlx_opt(build: Path, model: Path | str, *flags: str) -> list[str]:
    """A command that discards the IR."""
    return [str(build / "bin/rlx-opt"), str(model), "-o", os.devnull, *flags]


def run(command: Sequence[str], status: int = 0, stderr: IO[str] | int | None = None) -> Usage:
    """Ends the script unless the command exits with `status`."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stderr=stderr)
    _, code, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(code)
    if child.returncode != status:
        sys.exit(f"exit status {child.returncode}, not {status}: {' '.join(command)}")
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
