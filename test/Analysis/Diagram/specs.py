# RUN: %pytest %s
"""Each rule of a kernel's spec catches a fault that is planted for it, at its place."""

import copy
import json
import os
import re

import pytest
from drawing import draw
from harness import EXAMPLES, refusal, run, saved, validate
from products import linear, module

GEMM = json.loads((EXAMPLES / "specs/warp-specialised-gemm.json").read_text())
STARTER = json.loads((EXAMPLES / "specs/starter.json").read_text())


@pytest.fixture(scope="module")
def ours():
    ((spec, _),) = draw(module(linear(4096, 4096, 4096)), "device=sm_80")
    return spec


def faults(spec, *edits):
    """The (path, rule) of each error. An edit is a path and a new value; None deletes."""
    spec = copy.deepcopy(spec)
    for path, value in edits:
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        parent = spec
        for step in steps:
            parent = parent[step]
        parent.__delitem__(last) if value is None else parent.__setitem__(last, value)
    file = saved(json.dumps(spec, indent=1), "spec.json")
    output = file.parent / "out"
    done = run(os.devnull, "-o", os.devnull, f"--rlx-kernel-diagram=spec={file} output={output}")
    found = re.findall(r"spec.json:\d+:\d+: error: (\S+): .* \[([\w-]+)\]$", done.stderr, re.MULTILINE)
    assert done.returncode == bool(found), done.stderr
    assert output.exists() != bool(found), "only a spec without faults is drawn"
    return set(found)


def find(spec, label, skip=0):
    return [index for index, part in enumerate(spec["operations"]) if part["label"] == label][skip]


BACK = {"id": "back", "kind": "ready", "from": "store", "to": "multiply", "mechanism": "m"}
PLANTED = [
    ("id", "id", ("id", "../up")),
    ("id", "handoffs[1].id", ("handoffs.1.id", "full")),
    ("reference", "operations[3].role", ("operations.3.role", "nobody")),
    ("reference", "operations[5].reads[0]", ("operations.5.reads.0", "nothing")),
    ("reference", "handoffs[0].to", ("handoffs.0.to", "nothing")),
    ("reference", "resources[0].allocation", ("resources.0.allocation", "nothing")),
    ("evidence", "sources", ("sources", None)),
    ("evidence", "loop", ("loop.evidence", None)),
    ("evidence", "allocations[0]", ("allocations.0.evidence", None)),
    ("evidence", "resources[2].residency", ("resources.2.evidence", None)),
    ("evidence", "relations[0]", ("relations.0.evidence", None)),
    ("issuer", "roles[0]", ("roles.0.async", True)),
    ("phase", "operations[3].phase", ("operations.0.phase", "epilogue")),
    ("loop", "operations[3].phase", ("loop", None)),
    ("loop", "handoffs[2].lag", ("handoffs.2.lag", 1)),
    ("stage", "operations[3].writes[0]", ("operations.3.writes.0.stage", 4)),
    ("stage", "handoffs[1].lag", ("handoffs.1.lag", 5)),
    ("stage", "resources[0].stages", ("resources.0.stages", 5)),
    ("roles", "handoffs[3]", ("handoffs.3.from", "fetch")),
    ("backwards", "handoffs[3]", ("handoffs.3", BACK)),
    ("deadlock", "handoffs[1]", ("handoffs.1.lag", 0)),
    ("lifetime", "resources[1].until", ("resources.1.until", "clear")),
    ("lifetime", "operations[5].reads[0]", ("resources.2.until", "multiply")),
    ("residency", "resources[0].residency", ("resources.0.until", "fetch")),
    ("residency", "resources[2].residency", ("operations.4.writes", [])),
    ("empty", "allocations[1]", ("resources.2.allocation", "ring")),
    ("reuse", "allocations[0]", ("allocations.0.reused", False)),
    ("reuse", "resources[1]", ("resources.1.from", "describe")),
    ("relation", "relations[0]", ("relations.0.kind", "distinct")),
    ("relation", "relations[0]", ("relations.0.resources.1", "sums")),
    ("relation", "relations[0].when[0]", ("configuration.1.value", "3")),
    ("capacity", "resources[1].bytes", ("resources.1.offset", 140000)),
    ("capacity", "allocations", ("allocations.0.bytes", 227 * 1024 + 1)),
    ("capacity", "allocations", ("arch", "sm_90")),
    ("read-before-write", "operations[4].reads[0]", ("operations.4.reads.0.stage", 1)),
    ("read-before-write", "operations[6].reads[0]", ("operations.5.writes", [])),
    ("missing-barrier", "operations[3].writes[0]", ("handoffs.1", None)),
    ("missing-barrier", "operations[4].reads[0]", ("handoffs.0.per_thread", True)),
    ("missing-barrier", "handoffs[3].via", ("handoffs.3.via", "convert")),
]


@pytest.mark.parametrize("rule, path, edit", PLANTED, ids=[f"{rule}-{edit[0]}" for rule, _, edit in PLANTED])
def test_a_planted_fault_is_caught_at_its_place(rule, path, edit):
    assert (path, rule) in faults(GEMM, edit)


@pytest.mark.parametrize("spec", [GEMM, STARTER], ids=["gemm", "starter"])
def test_an_example_has_no_faults(spec):
    assert not faults(validate(spec))


def test_our_own_spec_has_no_faults(ours):
    assert not faults(ours)


def test_an_allocation_may_fill_shared_memory():
    assert not faults(GEMM, ("allocations.0.bytes", 227 * 1024))


def test_the_starter_needs_its_barrier_before_the_read():
    assert faults(STARTER, ("operations.1", None)) == {("operations[1].reads[0]", "missing-barrier")}


def test_the_starter_needs_its_barrier_before_the_next_write():
    assert faults(STARTER, ("operations.3", None)) == {("operations[0].writes[0]", "missing-barrier")}


def test_several_faults_are_reported_together():
    several = faults(GEMM, ("sources", None), ("handoffs.1", None), ("allocations.1.bytes", 2**20))
    assert {rule for _, rule in several} == {"evidence", "missing-barrier", "capacity"}


def unguarded_multiply(spec):
    return f"operations[{find(spec, 'Multiply')}].reads[0]", "missing-barrier"


def test_our_own_spec_fails_without_a_barrier(ours):
    assert unguarded_multiply(ours) in faults(ours, (f"operations.{find(ours, 'barrier')}.kind", "compute"))


def test_our_own_spec_fails_with_a_wait_that_is_an_iteration_late(ours):
    late = next(i for i, handoff in enumerate(ours["handoffs"]) if handoff["per_thread"] and handoff["lag"] == 2)
    assert unguarded_multiply(ours) in faults(ours, (f"handoffs.{late}.lag", 3))


@pytest.mark.parametrize("mechanism, lag", [("tiles empty", 4), ("wait_group 1", None)])
def test_warp_roles_fail_with_a_release_that_is_late_or_missing(mechanism, lag):
    ((spec, _),) = draw(module(linear(4096, 4096, 4096, result="bf16", bias=False)))
    index = next(
        i for i, own in enumerate(spec["handoffs"]) if (own["kind"], own["mechanism"]) == ("release", mechanism)
    )
    edit = (f"handoffs.{index}.lag", lag) if lag else (f"handoffs.{index}", None)
    assert not faults(spec) and {rule for _, rule in faults(spec, edit)} == {"missing-barrier"}


@pytest.mark.parametrize(
    "edit, message",
    [
        pytest.param({"schema": "rlx.spec/2"}, "rlx.spec/1", id="schema"),
        pytest.param({"arch": "sm_1"}, "unknown arch", id="arch"),
        pytest.param({"operations": []}, "at least one operation", id="no-operations"),
        pytest.param({"operation": []}, "operation", id="unknown-key"),
        pytest.param({"notes": ["x"] * 257}, "limit of 256", id="too-many-notes"),
    ],
)
def test_a_malformed_spec_is_refused(edit, message, tmp_path):
    file = saved(json.dumps(STARTER | edit), "spec.json")
    assert message in refusal(os.devnull, f"--rlx-kernel-diagram=spec={file} output={tmp_path}/out")


TEXT = '<script>&"|`\n'


@pytest.fixture
def file():
    return saved(json.dumps(STARTER | {"title": TEXT, "notes": [TEXT]}), "starter.json")


def test_markup_in_a_spec_stays_text(file):
    ((spec, picture),) = draw(os.devnull, f"spec={file}")
    assert spec["title"] == TEXT and "<script" not in picture.read_text()


def test_drawing_beside_a_spec_leaves_it_alone(file):
    before = file.read_text()
    run(os.devnull, "-o", os.devnull, f"--rlx-kernel-diagram=spec={file} output={file.parent}", check=True)
    assert file.read_text() == before and file.with_suffix(".svg").exists()
