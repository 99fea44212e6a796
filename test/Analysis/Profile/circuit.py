# REQUIRES: iverilog
# RUN: %python %s
"""A test bench whose cycle counts are known, simulated by Icarus Verilog."""

import gzip
import json
import subprocess

from harness import ROOT, saved, validate
from tracing import profile, read_folded, refused


def simulate(half_period):
    folder = saved("").parent
    source = ROOT / "test/Analysis/Profile/Inputs/accelerator.v"
    subprocess.run(["iverilog", f"-Pbench.HALF_PERIOD={half_period}", source], cwd=folder, check=True)
    subprocess.run(["vvp", "a.out"], cwd=folder, check=True, capture_output=True)
    return folder / "bench.vcd"


PROBES = [
    {"sites": ["load"], "state": "bench.state", "values": [1], "location": "accelerator.v:17"},
    {"sites": ["arms"], "state": "bench.state", "values": [2]},
    {"sites": ["store"], "state": "bench.state", "values": [3]},
    {"sites": ["long"], "parent": "arms", "go": "bench.long_arm.go", "done": "bench.long_arm.done"},
    {"sites": ["short"], "parent": "arms", "go": "bench.short_arm.go", "done": "bench.short_arm.done"},
    {"sites": ["fetch"], "parent": "long", "state": "bench.inner.state", "values": [0]},
    {"sites": ["multiply"], "parent": "long", "state": "bench.inner.state", "values": [1]},
]


def metadata(**changes):
    circuit = {"clock": "bench.clk", "start": "bench.start", "done": "bench.done", "probes": PROBES} | changes
    return f"metadata={saved(json.dumps(validate({'schema': 'rlx.metadata/1', 'circuit': circuit})))}"


# Calls and cycles over two runs.
COUNTS = {"load": (2, 8), "arms": (2, 22), "store": (2, 6), "long": (2, 20), "short": (2, 12)}
COUNTS |= {"fetch": (4, 8), "multiply": (4, 12)}
FLAT = {"load": 8, "arms": 2, "arms;long;fetch": 8, "arms;long;multiply": 12, "arms;short": 12, "store": 6}
FLAT |= {"(unattributed)": 2}
# The short arm shares three cycles of each run with fetch, and three with multiply.
SCALED = FLAT | {"arms;long;fetch": 5, "arms;long;multiply": 9, "arms;short": 6}

flat, scaled = saved(""), saved("")
for half_period, edge in [(5, "rising"), (37, "rising"), (5, "falling")]:
    dump = simulate(half_period)
    found = profile(dump, f"{metadata(edge=edge)} folded={flat} scaled-folded={scaled}")
    assert {site["site"]: (site["calls"], site["cycles"]) for site in found["sites"]} == COUNTS, found["sites"]
    assert (found["steps"], found["elapsed_cycles"], found["overlap_cycles"], found["warnings"]) == (2, 38, 12, [])
    assert read_folded(flat) == FLAT
    assert read_folded(scaled) == {stack: 1000 * cycles for stack, cycles in SCALED.items()}

text = dump.read_text()
whole = profile(dump, metadata())
for form in [gzip.compress(text.encode()), text.replace("\n", "\r\n"), text.replace("\n", " "), text.encode("utf-16")]:
    assert profile(saved(form), metadata()) == whole
assert "truncated" in profile(saved(text[: text.index("#155\n")]), metadata())["warnings"][0]
assert "truncated" in refused(saved(text[: text.index("$enddefinitions")]), metadata())
assert "is turned off" in refused(saved(text.replace("#155\n", "#155\n$dumpoff $end\n")), metadata())
assert "a time from 150" in refused(saved(text.replace("#155\n", "#15\n")), metadata())
assert "needs metadata" in refused(dump)
assert "the nearest is 'bench.clk'" in refused(dump, metadata(clock="bench.clck"))
assert "never 1" in refused(dump, metadata(start="bench.done"))
assert "earlier probe" in refused(dump, metadata(probes=PROBES[::-1]))
assert "give either" in refused(dump, metadata(probes=[PROBES[0] | {"go": "bench.go"}]))
assert "not times on a device" in refused(dump, f"{metadata()} evidence={flat}")
