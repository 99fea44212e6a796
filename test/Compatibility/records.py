# RUN: %pytest %s
"""A frozen bundle runs and is tuned; its cache, journal, evidence and metadata, and a spec, are read whole."""

import json
import struct
import subprocess
from pathlib import Path

import pytest
from drawing import draw
from frozen import FAST, FROZEN, thaw, timings
from harness import report, saved, validate, venn
from mock_cuda import drive, script
from running import pack
from tracing import in_turn, kineto, profile, times
from tuning import journal, rows


@pytest.fixture(autouse=True)
def among_copies_of_the_samples(monkeypatch):
    monkeypatch.chdir(thaw())


@pytest.mark.parametrize(
    "name", ["bundle/bundle", "bundle-2/bundle", "bundle/metadata", "bundle/tuning", "evidence", "spec"]
)
def test_record_fits_its_schema(name):
    assert validate(json.loads(Path(f"{name}.json").read_text()))


@pytest.mark.parametrize(("folder", "used"), [("bundle", 16), ("bundle-2", 5)])
def test_bundle_runs(folder, used):
    x = [[(i + 3 * k) % 7 - 3 for k in range(64)] for i in range(16)]
    w = [[(j * k) % 5 - 2 for k in range(64)] for j in range(32)]
    script(Path(folder).resolve(), emulated=True)
    given = [f"{name}={saved(pack('f', sum(matrix, [])))}" for name, matrix in [("arg0", x), ("w", w)]]
    given += [f"counts={saved(pack('i', [used, used]))}"] * (folder == "bundle-2")
    done = drive("rlx-test-bundle", folder, *given, text=False)
    assert done.returncode == 0, done.stderr
    expected = [sum(map(int.__mul__, row, column)) for row in x[:used] for column in w]
    assert list(struct.unpack("512f", done.stdout))[: 32 * used] == expected


def test_metadata_attributes_a_trace():
    trace = kineto(in_turn(3 * [("tiled_f32_f32_16x64x32", 5)]))
    found = profile(trace, "metadata=bundle/metadata.json", "product.mlir")
    assert (found["attributed_by"], found["warnings"], times(found)) == ("metadata", [], {"product.mlir:3:8": 15})


def test_cache_chooses_a_route():
    [route] = report("rlx-dispatch-report", "product.mlir", "cache=tuning.tsv")["routes"]
    assert (route["choice"], route["origin"], route["speedup"]) == (FAST, "cache", 1.25)


def test_evidence_makes_a_site_shared():
    [site] = venn("product.mlir", "library=rlx evidence=evidence.json cost=bound")["runs"][0]["sites"]
    [evidence] = site["evidence"]
    assert site["class"] == "shared" and evidence["source"] == f"rlx-tune: {FAST}, imported from samples.csv"


def test_tuner_updates_the_cache_and_extends_the_journal():
    samples = saved(timings(json.loads(Path("bundle/tuning.json").read_text()), fast=5), "samples.csv")
    subprocess.run(["rlx-tune", "bundle", "--cache=tuning.tsv", f"--timings={samples}"], check=True)
    key = ["sm_90.sms128", "matmul", "4.6.5"]
    assert rows(Path("tuning.tsv")) == [[*key, FAST, "2.0000", "1"]]
    assert Path("tuning.journal.tsv").read_text().startswith((FROZEN / "tuning.journal.tsv").read_text())
    assert journal(Path("tuning.tsv")) == [
        [*key, "installed", FAST, speedup, "16x64x32|holdouts=1"] for speedup in ("1.2500", "2.0000")
    ]


def is_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_within, part, whole))
    return part == whole


def test_spec_is_drawn_whole():
    [(spec, picture)] = draw("product.mlir", "spec=spec.json")
    frozen = json.loads(Path("spec.json").read_text())
    assert is_within(frozen, spec) and frozen["title"] in picture.read_text()
