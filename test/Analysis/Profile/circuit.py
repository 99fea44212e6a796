# REQUIRES: iverilog
# RUN: %pytest %s
"""A test bench whose cycle counts are known, simulated by Icarus Verilog."""

import gzip
import json
import subprocess
from functools import cache
from pathlib import Path

import pytest
from harness import saved, validate
from tracing import profile, read_folded, refused


@cache
def simulate(half_period):
    folder = saved("").parent
    source = Path(__file__).parent / "Inputs/accelerator.v"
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


@pytest.mark.parametrize("half_period, edge", [(5, "rising"), (37, "rising"), (5, "falling")])
def test_cycles_are_those_of_the_design(half_period, edge):
    flat, scaled = saved(""), saved("")
    dump = simulate(half_period)
    found = profile(dump, f"{metadata(edge=edge)} folded={flat} scaled-folded={scaled}")
    assert {site["site"]: (site["calls"], site["cycles"]) for site in found["sites"]} == COUNTS
    assert (found["steps"], found["elapsed_cycles"], found["overlap_cycles"], found["warnings"]) == (2, 38, 12, [])
    assert read_folded(flat) == FLAT
    assert read_folded(scaled) == {stack: 1000 * cycles for stack, cycles in SCALED.items()}


@pytest.fixture(scope="module")
def dump():
    return simulate(5)


@pytest.fixture(scope="module")
def text(dump):
    return dump.read_text()


@pytest.fixture(scope="module")
def whole(dump):
    return profile(dump, metadata())


FORMS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "one-line": lambda text: text.replace("\n", " "),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_like_the_clean_dump(text, whole, form):
    assert profile(saved(FORMS[form](text)), metadata()) == whole


def test_a_dump_that_ends_within_a_run_gets_a_warning(text):
    assert "truncated" in profile(saved(text[: text.index("#155\n")]), metadata())["warnings"][0]


def test_a_dump_that_ends_within_its_header_is_refused(text):
    assert "truncated" in refused(saved(text[: text.index("$enddefinitions")]), metadata())


def test_a_dump_that_is_turned_off_is_refused(text):
    assert "is turned off" in refused(saved(text.replace("#155\n", "#155\n$dumpoff $end\n")), metadata())


def test_time_may_not_run_backwards(text):
    assert "a time from 150" in refused(saved(text.replace("#155\n", "#15\n")), metadata())


def test_a_dump_needs_metadata(dump):
    assert "needs metadata" in refused(dump)


@pytest.mark.parametrize(
    "changes, cause",
    [
        pytest.param({"clock": "bench.clck"}, "the nearest is 'bench.clk'", id="misspelled-signal"),
        pytest.param({"start": "bench.done"}, "never 1", id="no-start"),
        pytest.param({"probes": PROBES[::-1]}, "earlier probe", id="child-before-parent"),
        pytest.param({"probes": [PROBES[0] | {"go": "bench.go"}]}, "give either", id="state-and-go"),
    ],
)
def test_bad_metadata_is_refused(dump, changes, cause):
    assert cause in refused(dump, metadata(**changes))


def test_cycles_are_no_evidence(dump):
    assert "not times on a device" in refused(dump, f"{metadata()} evidence={saved('')}")
