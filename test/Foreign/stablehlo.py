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
counts = {row["tree"].replace("stablehlo.", ""): row["count"] for row in mined["patterns"]}
assert counts["dot_general(tanh(dot_general),in)"] == max(counts.values()) == 5
# The first layer reads an argument, and the rest a sum.
assert counts["dot_general(tanh(dot_general(add,in)),in)"] == 4
assert mined["motifs"][0]["count"] == 5
assert mined["motifs"][0]["ops"] == [f"stablehlo.{op}" for op in ["dot_general", "tanh", "dot_general", "add"]]
assert not mined["fusions"] and any("Unregistered ops" in line for line in mined["assumptions"])

unpriced = {row["op"]: row["count"] for row in report("venn-report")["unpriced"]}
assert unpriced == {"stablehlo.add": 5, "stablehlo.dot_general": 10, "stablehlo.tanh": 5}, unpriced
