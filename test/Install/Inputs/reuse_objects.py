"""A compiler launcher that copies RLX's objects from a finished build. Usage: reuse_objects.py BUILD COMPILER ARG...

The smallest object of each target is still compiled, which proves the target's flags and include paths. So is the one
that embeds the data. With REUSE_ALL set, only what that build lacks is compiled.
"""

import os
import shutil
import sys
from pathlib import Path

build, *command = sys.argv[1:]
output = command[command.index("-o") + 1]
built = Path(build) / output.removeprefix("_deps/rlx-build/")
if output.endswith(".cpp.o") and built.exists():
    target = next(folder for folder in built.parents if folder.suffix == ".dir")
    smallest = min(target.rglob("*.o"), key=lambda path: path.stat().st_size)
    if "REUSE_ALL" in os.environ or built.name not in (smallest.name, "Builtin.cpp.o"):
        shutil.copyfile(built, output)
        sys.exit()
os.execvp(command[0], command)
