# REQUIRES: oracle
# RUN: %oracle %S/Inputs/export_jax.py > %t.mlir && %python %s %t.mlir
"""Cones and the Venn on a dialect that is not registered: five layers of x + tanh(x @ up) @ down, from JAX."""

import json
import os
import sys

from harness import run, validate


def report(name, options=""):
    flag = f"--{name}=output=- format=json {options}"
    done = run(sys.argv[1], "--allow-unregistered-dialect", "-o", os.devnull, flag)
    assert done.returncode == 0, done.stderr
    return validate(json.loads(done.stdout))


mined = report("rlx-cone-report", "top=0")
layers = [row for row in mined["patterns"] if row["count"] == 5 and row["tree"].startswith("stablehlo.add")]
assert any(row["tree"].count("stablehlo.dot_general") == 2 and "stablehlo.tanh" in row["tree"] for row in layers), (
    layers
)
assert max(row["count"] for row in mined["patterns"]) == 5

unpriced = {row["op"]: row["count"] for row in report("venn-report")["unpriced"]}
assert unpriced == {"stablehlo.add": 5, "stablehlo.dot_general": 10, "stablehlo.tanh": 5}, unpriced
