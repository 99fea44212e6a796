"""Builds programs on a bundle's C header."""

import os
import subprocess

from harness import ROOT
from mock_cuda import DRIVER, drive

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def cc(*arguments):
    done = subprocess.run([os.environ.get("RLX_CC", "cc"), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_header(folder, entry, setup="", pages=0, **variables):
    """Runs test/Runtime/Inputs/run_header.c against the mock driver. `setup` is C that precedes the launch."""
    source, program = ROOT / "test/Runtime/Inputs/run_header.c", folder / "run"
    defines = [f"-DENTRY={entry}", f"-DSETUP={setup}", f"-I{folder}"]
    cc("-std=c99", *STRICT, *defines, source, "-o", program, f"-L{DRIVER}", "-lcuda", "-ldl")
    done = drive(program, folder, pages, text=False, **variables)
    done.stderr = done.stderr.decode()
    return done
