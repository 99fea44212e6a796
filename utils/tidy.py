"""Run clang-tidy on each source whose inputs have changed since it last passed.

Usage: tidy.py CLANG_TIDY BUILD_DIR STAMP_DIR SOURCE...
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@cache
def hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def list_includes(build: Path) -> dict[Path, set[Path]]:
    """For each source, the files that the compiler read for it, as Ninja recorded them."""
    log = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    includes: dict[Path, set[Path]] = {}
    for record in log.split("\n\n"):
        paths = [build / line.strip() for line in record.splitlines()[1:]]
        for source in (path for path in paths if path.suffix == ".cpp"):
            includes.setdefault(source, set()).update(paths)
    return includes


def main(tool: str, build: Path, stamps: Path, sources: list[Path]) -> int:
    commands = {Path(it["file"]): it["command"] for it in json.loads((build / "compile_commands.json").read_text())}
    includes = list_includes(build)
    setup = subprocess.check_output([tool, "--version"], text=True) + hash_file(ROOT / ".clang-tidy")
    plugin = f"--load={build}/TidyScope.so"
    stamps.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        inputs = [setup, commands.get(source, ""), *map(hash_file, sorted(includes.get(source, [])))]
        stamp = stamps / hashlib.sha256("\n".join(inputs).encode()).hexdigest()
        # The inputs of a source that was not built are unknown.
        if source in includes and stamp.exists():
            return True
        done = subprocess.run([tool, "--quiet", plugin, "-p", build, source], capture_output=True, text=True)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(check, sources))) else 1


if __name__ == "__main__":
    build, stamps, *sources = (Path(argument).resolve() for argument in sys.argv[2:])
    sys.exit(main(sys.argv[1], build, stamps, sources))
