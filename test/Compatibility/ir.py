# RUN: %python %s
"""Frozen text and bytecode, with every op, type and attribute, lose nothing when they are read."""

import re

from frozen import FROZEN
from harness import run, saved

TEXT = (FROZEN / "ops.mlir").read_text()
for name in ["ops.mlir", "ops.mlirbc"]:
    done = run(FROZEN / name)
    assert done.stdout.strip() == TEXT.strip(), (name, done.stderr)

assert len(set(re.findall(r"[ =] (rlx\.\w+)[ (]", TEXT))) == 35
newer = run(saved(TEXT.replace("rlx.version = 1", "rlx.version = 1000"), "newer.mlir"))
assert newer.returncode == 1 and "1000" in newer.stderr, newer.stderr
