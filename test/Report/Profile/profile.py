# RUN: %python %s
"""Folded stacks, flame graphs and timelines add up, and keep a kernel's name as text."""

import json
import os
from xml.etree import ElementTree

from harness import EXAMPLES, assert_near, refusal, report, run, saved, validate, venn
from tracing import MODEL, kernel, kineto, profile, read_folded, refused

folder = saved("").parent
NAMES = ["flame", "scaled-flame", "folded", "scaled-folded", "perfetto"]
EXTRAS = " ".join(f"{name}={folder / name}" for name in NAMES)


def frames(name):
    """The width of each frame, by its name."""
    groups = ElementTree.parse(folder / name).findall("{*}g")
    return {g.find("{*}title").text.rsplit("\n", 1)[0]: float(g.find("{*}rect").get("width")) + 3 for g in groups}


def slices():
    return [event for event in json.loads((folder / "perfetto").read_text())["traceEvents"] if event["ph"] == "X"]


# The first runs from 0 to 30, the second from 10 to 50 on the same stream, and the third from 60 to 70.
HOSTILE = '</text><script>x</script>;b\n"&| 7'
trace = kineto([kernel("a", 100, 30), kernel(HOSTILE, 110, 40), kernel("c", 160, 10.005, stream=8)])
found = profile(trace, EXTRAS)
assert (found["elapsed_us"], found["idle_us"], found["overlap_us"]) == (70.005, 10, 20)
assert found["gaps"] == [{"at_us": 50, "idle_us": 10, "after": HOSTILE, "before": "c"}]
a, b, c = (f"(unattributed);{name}" for name in ["a", '</text><script>x</script>\uff1bb\u240a"&|_7', "c"])
assert read_folded(folder / "folded") == {a: 30000, b: 40000, c: 10005}
assert read_folded(folder / "scaled-folded") == {a: 20000, b: 30000, c: 10005, "(idle)": 10000}
assert_near(frames("flame")[HOSTILE] / frames("flame")["all"], 40 / 80.005, 0.001)
assert_near(frames("scaled-flame")[HOSTILE] / frames("scaled-flame")["all"], 30 / 70.005, 0.001)
assert [(s["name"], s["ts"], s["dur"]) for s in slices()[1:]] == [("a", 0, 30), (HOSTILE, 10, 40), ("c", 60, 10.005)]
assert len({s["tid"] for s in slices()}) == 4
page = run(MODEL, "-o", os.devnull, f"--rlx-profile-report=trace={trace} format=html output=-").stdout
assert "<script>x" not in page and "&#60;script&#62;x" in page and page.count("<svg") == 2

# Every file is checked, and none replaces an input.
options = f"trace={trace} {EXTRAS} output={folder}/report.md"
for check in ["false", "true"]:
    assert run(MODEL, "-o", os.devnull, f"--rlx-profile-report={options} check={check}").returncode == 0
(folder / "folded").write_text("")
assert "stale" in refusal(MODEL, f"--rlx-profile-report={options} check=true")
assert "reports are made from this file" in refused(trace, f"folded={trace}")

# Without a trace, the pictures are of the Venn report's step.
LLAMA = EXAMPLES / "llama-3.1-8b"
found = validate(report("rlx-profile-report", LLAMA, f"rows=16 {EXTRAS}"))
total_us = venn(LLAMA, "rows=16")["runs"][0]["total_us"]
assert found["attributed_by"] == "estimate" and not any("measured_us" in site for site in found["sites"])
assert_near(sum(read_folded(folder / "folded").values()) / 1000, total_us, 1e-6)
assert_near(sum(s["dur"] for s in slices()[1:]), total_us, 1e-6)
assert [s["args"]["layer"] for s in slices() if s["name"] == "ffn.gate+ffn.up"] == list(range(32))
bound = report("rlx-profile-report", LLAMA, "rows=16 cost=bound")
assert (found["cost"]["basis"], bound["cost"]["basis"]) == ("calibrated", "bound")
assert_near(sum(site["estimated_us"] for site in bound["sites"]), 7104, 0.01)  # As Metrale publishes it.
assert "no effect with a trace" in refused(trace, "cost=bound")
assert "not a measurement" in refusal(LLAMA, f"--rlx-profile-report=evidence={folder}/evidence")
