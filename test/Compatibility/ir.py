# RUN: %python %s
"""Frozen text and bytecode, with every op, type and attribute, lose nothing when they are read."""

import re

from frozen import FROZEN
from harness import questions, run, saved, sizes, venn

TEXT = (FROZEN / "ops.mlir").read_text()
for name in ["ops.mlir", "ops.mlirbc", "questions.mlir", "questions.mlirbc", "warned.mlir"]:
    done = run(FROZEN / name)
    assert done.stdout.strip() == (FROZEN / name.removesuffix("bc")).read_text().strip(), (name, done.stderr)

found = sizes(FROZEN / "questions.mlirbc")
assert (found["parameters"], found["weight_bytes"]) == (64 + 192, 256 + 96)
assert [(it["name"], it["weight_share"]) for it in found["open_questions"]] == [
    ("mixer", 0.75),
    ("hidden_act=zig", 0.25),
]
# Release 0.1 stored only warnings of what it did not know, and could not shard this model's activation.
assert {kind for kind, _ in questions(venn(FROZEN / "warned.mlir", "tp=2"))} == {"model_type", "key", "value", "op"}

assert len(set(re.findall(r"[ =] (rlx\.\w+)[ (]", TEXT))) == 35
newer = run(saved(TEXT.replace("rlx.version = 1", "rlx.version = 1000"), "newer.mlir"))
assert newer.returncode == 1 and "1000" in newer.stderr, newer.stderr
