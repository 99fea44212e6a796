"""What the `ask_*.py` scripts share. Each runs in its engine's environment, as `ask_ENGINE.py DEVICE`.

A script reads lines of `FOLDER<tab>TP`, and answers each with a line of JSON: a list of `[kind, choice]`. The kind
`refused` has the place where the engine rejects the model, and `mock-failed` means that there is no answer.
"""

import gc
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from mock_gpu import doubts

Answer = Iterable[tuple[str, str]]


def find_refusal(error: BaseException, package: Path) -> str | None:
    """The file and line of the engine's own `raise` or `assert`, if one began this error."""
    while True:
        # pydantic keeps the cause of a failed validation to itself.
        listed = getattr(error, "errors", None)
        cause = listed()[0].get("ctx", {}).get("error") if callable(listed) else error.__cause__ or error.__context__
        if not isinstance(cause, BaseException) or not cause.__traceback__:
            break
        error = cause
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = Path(frame.filename)
    if place.is_relative_to(package) and (frame.line or "").startswith(("raise", "assert")):
        return f"{place.relative_to(package.parent)}:{frame.lineno}"
    return None


def answer(ask: Callable[[Path, int], Answer], package: Path, folder: Path, tp: int) -> Answer:
    try:
        rows = sorted(ask(folder, tp))
    except Exception as error:
        print(f"{folder.name}, tp={tp}:", traceback.format_exc(limit=-6), file=sys.stderr, flush=True)
        place = find_refusal(error, package)
        rows = [("refused", place) if place else ("mock-failed", type(error).__name__)]
    if doubts:
        print(f"{folder.name}, tp={tp}:", *doubts, file=sys.stderr, flush=True)
    return [("mock-failed", "A stand-in may have steered the choice")] if doubts else rows


def serve(set_up: Callable[[str, str], Path], ask: Callable[[Path, int], Answer]) -> None:
    """`set_up` takes the device and a scratch folder, and returns the folder of the engine's package."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    # Engines log to standard output.
    os.dup2(2, 1)
    with tempfile.TemporaryDirectory() as scratch:
        gc.disable()
        package = set_up(sys.argv[1], scratch)
        for line in sys.stdin:
            folder, tp = line.rstrip("\n").rsplit("\t", 1)
            # Loading a config can set environment variables and fill caches, so each has a process of its own.
            if (child := os.fork()) == 0:
                try:
                    print(json.dumps(list(answer(ask, package, Path(folder), int(tp)))), file=answers)
                    os._exit(0)
                finally:
                    os._exit(1)
            if os.waitpid(child, 0)[1] != 0:
                print(json.dumps([("mock-failed", "The process ended without an answer")]), file=answers)
    # Exit handlers would call into the mock.
    os._exit(0)
