# RUN: %pytest %s
"""Folded stacks, flame graphs and timelines add up, and keep a kernel's name as text."""

import json
import os
from xml.etree import ElementTree

import pytest
from harness import EXAMPLES, assert_near, refusal, report, run, validate, venn
from tracing import MODEL, kernel, kineto, profile, read_folded, refused

NAMES = ["flame", "scaled-flame", "folded", "scaled-folded", "perfetto"]
HOSTILE = '</text><script>x</script>;b\n"&| 7'
LLAMA = EXAMPLES / "llama-3.1-8b"


def extras(folder):
    return " ".join(f"{name}={folder / name}" for name in NAMES)


def frames(path):
    """The width of each frame, by its name."""
    groups = ElementTree.parse(path).findall("{*}g")
    return {g.find("{*}title").text.rsplit("\n", 1)[0]: float(g.find("{*}rect").get("width")) + 3 for g in groups}


def slices(folder):
    return [event for event in json.loads((folder / "perfetto").read_text())["traceEvents"] if event["ph"] == "X"]


@pytest.fixture(scope="module")
def trace():
    # The first runs from 0 to 30, the second from 10 to 50 on the same stream, and the third from 60 to 70.
    return kineto([kernel("a", 100, 30), kernel(HOSTILE, 110, 40), kernel("c", 160, 10.005, stream=8)])


@pytest.fixture(scope="module")
def measured(trace, tmp_path_factory):
    """The report on the trace, and the folder of its other files."""
    folder = tmp_path_factory.mktemp("measured")
    return profile(trace, extras(folder)), folder


@pytest.fixture(scope="module")
def estimated(tmp_path_factory):
    """The report without a trace, and the folder of its other files."""
    folder = tmp_path_factory.mktemp("estimated")
    return validate(report("rlx-profile-report", LLAMA, f"rows=16 {extras(folder)}")), folder


def test_gaps_and_overlap_are_found(measured):
    found, _ = measured
    assert (found["elapsed_us"], found["idle_us"], found["overlap_us"]) == (70.005, 10, 20)
    assert found["gaps"] == [{"at_us": 50, "idle_us": 10, "after": HOSTILE, "before": "c"}]


def test_folded_stacks_have_the_durations_and_scaled_ones_share_the_overlap(measured):
    _, folder = measured
    a, b, c = (f"(unattributed);{name}" for name in ["a", '</text><script>x</script>\uff1bb\u240a"&|_7', "c"])
    assert read_folded(folder / "folded") == {a: 30000, b: 40000, c: 10005}
    assert read_folded(folder / "scaled-folded") == {a: 20000, b: 30000, c: 10005, "(idle)": 10000}


@pytest.mark.parametrize(
    "name, share", [("flame", 40 / 80.005), ("scaled-flame", 30 / 70.005)], ids=["plain", "scaled"]
)
def test_a_frame_is_as_wide_as_its_share(measured, name, share):
    _, folder = measured
    widths = frames(folder / name)
    assert_near(widths[HOSTILE] / widths["all"], share, 0.001)


def test_the_timeline_gives_overlapping_kernels_their_own_tracks(measured):
    _, folder = measured
    found = slices(folder)
    assert [(s["name"], s["ts"], s["dur"]) for s in found[1:]] == [("a", 0, 30), (HOSTILE, 10, 40), ("c", 60, 10.005)]
    assert len({s["tid"] for s in found}) == 4


def test_a_kernels_name_stays_text_in_html(trace):
    page = run(MODEL, "-o", os.devnull, f"--rlx-profile-report=trace={trace} format=html output=-").stdout
    assert "<script>x" not in page and "&#60;script&#62;x" in page and page.count("<svg") == 2


def test_every_file_is_checked(trace, tmp_path):
    options = f"trace={trace} {extras(tmp_path)} output={tmp_path}/report.md"
    for check in ["false", "true"]:
        assert run(MODEL, "-o", os.devnull, f"--rlx-profile-report={options} check={check}").returncode == 0
    (tmp_path / "folded").write_text("")
    assert "stale" in refusal(MODEL, f"--rlx-profile-report={options} check=true")


def test_no_file_replaces_an_input(trace):
    assert "reports are made from this file" in refused(trace, f"folded={trace}")


def test_without_a_trace_the_pictures_are_of_the_venn_reports_step(estimated):
    found, folder = estimated
    total_us = venn(LLAMA, "rows=16")["runs"][0]["total_us"]
    assert found["attributed_by"] == "estimate" and not any("measured_us" in site for site in found["sites"])
    assert_near(sum(read_folded(folder / "folded").values()) / 1000, total_us, 1e-6)
    assert_near(sum(s["dur"] for s in slices(folder)[1:]), total_us, 1e-6)
    assert [s["args"]["layer"] for s in slices(folder) if s["name"] == "ffn.gate+ffn.up"] == list(range(32))


def test_cost_selects_bounds_for_estimates(estimated):
    found, _ = estimated
    bound = report("rlx-profile-report", LLAMA, "rows=16 cost=bound")
    assert (found["cost"]["basis"], bound["cost"]["basis"]) == ("calibrated", "bound")
    assert_near(sum(site["estimated_us"] for site in bound["sites"]), 7104, 0.01)  # As Metrale publishes it.


def test_cost_is_refused_with_a_trace(trace):
    assert "no effect with a trace" in refused(trace, "cost=bound")


def test_an_estimate_is_no_evidence(tmp_path):
    assert "not a measurement" in refusal(LLAMA, f"--rlx-profile-report=evidence={tmp_path}/evidence")
