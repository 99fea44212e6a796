# RUN: %pytest %s
"""A trace made from bundle.json is attributed launch by launch, through metadata.json."""

import json
import os

import pytest
from harness import TINY, assert_near, checkpoint, run, saved, sites, validate, venn
from tracing import MODEL, in_turn, kineto, profile, refused, times


class Compiled:
    """A bundle of the model, and a trace with two whole steps of it."""

    def __init__(self, options):
        folder = saved("").parent
        done = run(MODEL, "-o", os.devnull, f"--rlx-compile={options} output={folder}")
        assert done.returncode == 0, done.stderr
        self.options, self.folder = options, folder
        self.launches = json.loads((folder / "bundle.json").read_text())["launches"]
        # Powers of two, so that a sum says which launches are in it.
        self.step = [
            ("nccl" if "ranks" in launch else launch["kernel"], 2**i) for i, launch in enumerate(self.launches)
        ]
        self.trace = kineto(in_turn(self.step[3:] + self.step + self.step + self.step[:3]))
        self.given = f"{options} metadata={folder}/metadata.json"
        self.steady = [(name, 10) for name, _ in self.step]


@pytest.fixture(scope="module", params=["rows=1", "rows=32 tp=2"])
def bundle(request):
    return Compiled(request.param)


@pytest.fixture(scope="module")
def sharded():
    return Compiled("rows=32 tp=2")


def test_metadata_lists_the_launches_of_the_bundle(bundle):
    recorded = validate(json.loads((bundle.folder / "metadata.json").read_text()))["launches"]
    assert [(a["sites"], a["layer"]) for a in recorded] == [(b["sites"], b["layer"]) for b in bundle.launches]
    assert {launch["location"] for launch in recorded} == {"config.json"}


def test_each_launch_is_attributed_to_its_sites(bundle):
    found = profile(bundle.trace, bundle.given)
    assert found["steps"] == 2 and found["attributed_by"] == "metadata" and found["library"] == "rlx"
    assert found["unattributed_us"] == 2 * sum(us for name, us in bundle.step if name == "nccl")
    for index, launch in enumerate(bundle.launches):
        rows = [row.split("+") for row, us in times(found).items() if int(us) // 2 >> index & 1]
        assert rows == [] if "ranks" in launch else len(rows) == 1 and set(launch["sites"]) <= set(rows[0])


def test_floors_sum_to_the_bound_of_the_venn(bundle):
    found = profile(bundle.trace, bundle.given)
    unfused = venn(MODEL, f"{bundle.options} library=rlx cost=bound")["runs"][0]["sites"]
    bound = sum(site["time_us"] for site in unfused if not site["op"].startswith("rlx.all_"))
    assert_near(sum(site["floor_us"] for site in found["sites"]), 2 * bound, 1e-6)


def test_profile_becomes_evidence(bundle, tmp_path):
    evidence = tmp_path / "evidence.json"
    profile(kineto(in_turn(bundle.steady)), f"{bundle.given} evidence={evidence}")
    measured = sites(venn(MODEL, f"{bundle.options} library=rlx evidence={evidence}")["runs"][0])
    assert {measured[site]["class"] for site in ["attn.k", "attn.attend", "ffn.act"]} == {"shared"}


def test_steps_are_counted_in_a_summary(bundle):
    names = [name for name, _ in bundle.steady]
    rows = "".join(f"{name}.kd,{3 * names.count(name)},{30 * names.count(name)},10,10\n" for name in set(names))
    assert profile(saved("Name,Calls,TotalDurationNs,MinNs,MaxNs\n" + rows), bundle.given)["steps"] == 3


def test_metadata_of_another_model_warns(sharded):
    assert (
        "another model"
        in profile(sharded.trace, sharded.given, checkpoint(TINY | {"intermediate_size": 1024}))["warnings"][0]
    )


def test_trace_in_another_order_warns(sharded):
    assert "never has the bundle's" in profile(kineto(in_turn(sharded.step[::-1])), sharded.given)["warnings"][0]


def test_metadata_of_other_rows_is_refused(sharded):
    assert "compiled for multi_seq at 32" in refused(sharded.trace, sharded.given.replace("rows=32", "rows=2"))


def test_newer_metadata_is_refused(sharded):
    newer = saved('{"schema": "rlx.metadata/2"}')
    assert "which this build reads" in refused(sharded.trace, f"metadata={newer}")
