# RUN: %pytest %s
"""A malformed trace, or malformed metadata for one, is refused with the cause."""

import json

import pytest
from cases import named
from frozen import FROZEN
from harness import saved
from tracing import kernel, refused

SUMMARY = "Name,Total Time,Instances,Min,Max\n"
TRACES = {
    "json-without-a-comma": ('{"a": 1 "b": 2}', "1, column 9", "expected ',' or '}'"),
    "json-without-a-colon": ('{"a" 1}', "1, column 6", "expected ':'"),
    "events-as-a-number": ('{"traceEvents": 1}', "1, column 17", "expected one list of events"),
    "json-kernel-without-a-name": (json.dumps([kernel("", 0, 1)]), "1, column 2", "this kernel has no name"),
    "csv-kernel-without-a-name": ("Start,Duration,Name\n0,1,\n", ":2:5: ", "this kernel has no name"),
    "summary-without-minimum": ("Name,Total Time,Instances\na,1,1\n", ":1:1: ", "expected a column Min"),
    "kernel-that-never-ran": (SUMMARY + "a,1,0,1,1\n", ":2:5: ", "must have run at least once"),
}


@pytest.mark.parametrize("content, place, words", named(TRACES))
def test_faulty_trace_is_refused(content, place, words):
    error = refused(saved(content))
    assert place in error and words in error, error


PROBE = {"sites": "a", "state": "go", "values": 1}
CIRCUIT = {"clock": "clock", "start": "go", "probes": [PROBE]}
HEADER = "$var wire 1 c clock $end $var wire 1 g go $end $enddefinitions $end\n"


def metadata(**keys):
    return f"metadata={saved(json.dumps({'schema': 'rlx.metadata/1'} | keys), 'metadata.json')}"


DUMPS = {
    "short-declaration": ("$var wire 1 $end", "expected a type, a width, a code and a name"),
    "word-among-declarations": ("$date today $end stray", "expected a declaration, not 'stray'"),
    "word-among-changes": (HEADER + "#0 quux\n", "expected a change of value, not 'quux'"),
    "cut-in-a-time": (HEADER + "#10 1c #1", "truncated within a time"),
    "cut-after-a-value": (HEADER + "#0 b1", "a value has no signal"),
}


@pytest.mark.parametrize("content, words", named(DUMPS))
def test_faulty_vcd_is_refused(content, words):
    assert words in refused(saved(content), metadata(circuit=CIRCUIT))


METADATA = {
    "nothing-to-attribute": ({}, "give 'launches' or a 'circuit'"),
    "launch-without-sites": ({"launches": [{"kernel": "k"}]}, "launches[0].sites: missing; expected one or more sites"),
    "state-without-values": (
        {"circuit": CIRCUIT | {"probes": [PROBE | {"values": []}]}},
        "probes[0].values: expected one or more values of the state",
    ),
    "empty-clock": ({"circuit": CIRCUIT | {"clock": ""}}, "must name a clock and a start signal"),
}


@pytest.mark.parametrize("keys, words", named(METADATA))
def test_faulty_metadata_is_refused(keys, words):
    assert words in refused(saved(HEADER), metadata(**keys))


def test_summary_gives_no_evidence(tmp_path):
    error = refused(saved(SUMMARY + "gemm,1000,1,1000,1000\n"), f"evidence={tmp_path}/e.json", FROZEN / "product.mlir")
    assert "option 'evidence'" in error and "does not tell the sites of one op apart" in error, error
