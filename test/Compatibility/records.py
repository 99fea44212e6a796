# RUN: %python %s
"""A frozen bundle runs and is tuned; its cache, journal, evidence and metadata, and a spec, are read whole."""

import json
import os
import struct
import subprocess
from pathlib import Path

from drawing import draw
from frozen import FAST, FROZEN, thaw, timings
from harness import report, saved, validate, venn
from mock_cuda import drive, script
from running import pack
from tracing import in_turn, kineto, profile, times
from tuning import journal, rows

os.chdir(thaw())
for name in ["bundle/bundle", "bundle/metadata", "bundle/tuning", "evidence", "spec"]:
    validate(json.loads(Path(f"{name}.json").read_text()))

x = [[(i + 3 * k) % 7 - 3 for k in range(64)] for i in range(16)]
w = [[(j * k) % 5 - 2 for k in range(64)] for j in range(32)]
script(Path("bundle").resolve(), emulated=True)
given = [f"{name}={saved(pack('f', sum(matrix, [])))}" for name, matrix in [("arg0", x), ("w", w)]]
done = drive("rlx-test-bundle", "bundle", *given, text=False)
assert done.returncode == 0, done.stderr
assert list(struct.unpack("512f", done.stdout)) == [sum(map(int.__mul__, row, column)) for row in x for column in w]

trace = kineto(in_turn(3 * [("tiled_f32_f32_16x64x32", 5)]))
found = profile(trace, "metadata=bundle/metadata.json", "product.mlir")
assert (found["attributed_by"], found["warnings"], times(found)) == ("metadata", [], {"product.mlir:3:8": 15})

[route] = report("rlx-dispatch-report", "product.mlir", "cache=tuning.tsv")["routes"]
assert (route["choice"], route["origin"], route["speedup"]) == (FAST, "cache", 1.25)

[site] = venn("product.mlir", "library=rlx evidence=evidence.json cost=bound")["runs"][0]["sites"]
[evidence] = site["evidence"]
assert site["class"] == "shared" and evidence["source"] == f"rlx-tune: {FAST}, imported from samples.csv"

samples = saved(timings(json.loads(Path("bundle/tuning.json").read_text()), fast=5), "samples.csv")
subprocess.run(["rlx-tune", "bundle", "--cache=tuning.tsv", f"--timings={samples}"], check=True)
KEY = ["sm_90.sms128", "matmul", "4.6.5"]
assert rows(Path("tuning.tsv")) == [[*KEY, FAST, "2.0000", "1"]]
assert Path("tuning.journal.tsv").read_text().startswith((FROZEN / "tuning.journal.tsv").read_text())
assert journal(Path("tuning.tsv")) == [
    [*KEY, "installed", FAST, speedup, "16x64x32|holdouts=1"] for speedup in ("1.2500", "2.0000")
]


def is_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_within, part, whole))
    return part == whole


[(spec, picture)] = draw("product.mlir", "spec=spec.json")
frozen = json.loads(Path("spec.json").read_text())
assert is_within(frozen, spec) and frozen["title"] in picture.read_text(), spec
