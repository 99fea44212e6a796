"""Runs the `rlx` command."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "rlx"]


def rlx_command(*arguments, environment=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (environment or {}),
        **options,
    )


def output(*arguments, **options):
    done = rlx_command(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def complaint(*arguments, **options):
    """What a command that must fail says."""
    done = rlx_command(*arguments, **options)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def read_folder(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
