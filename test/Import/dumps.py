# RUN: %pytest %s
"""Graph dumps as people save them, and their faults."""

import pytest
from harness import cones, refusal, run, saved

CLEAN = (
    "# two layers\n0 in\n1 w\n2 MatMul 0 1\n3 w\n4 Add 2 3\n5 Relu 4\n6 w\n7 MatMul 5 6\n8 w\n9 Add 7 8\n10 Relu 9\n"
)


@pytest.fixture(scope="module")
def clean():
    return cones(saved(CLEAN))


def test_a_clean_dump_has_its_name_patterns_and_fusions(clean):
    assert (clean["name"], clean["nodes"]) == ("two layers", 11)
    assert [(row["tree"], row["depth"], row["count"], row["score"]) for row in clean["patterns"]] == [
        ("Relu(Add(MatMul,w))", 2, 2, 6)
    ]
    assert [(row["ops"], row["count"]) for row in clean["fusions"]] == [(["MatMul", "Add", "Relu"], 2)]


FORMS = {
    "tabs-and-crlf": CLEAN.replace(" ", "\t").replace("two\tlayers", "two layers").replace("\n", " \r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no-last-newline": CLEAN.rstrip(),
    "plus-signs": CLEAN.replace("Relu ", "Relu  +"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_like_the_clean_dump(clean, form):
    assert cones(saved(FORMS[form])) == clean


def test_a_dump_without_a_title_is_named_after_its_file():
    assert cones(saved(CLEAN.split("\n", 1)[1], "untitled.txt"))["name"] == "untitled"


def test_a_title_may_look_like_an_mlir_alias():
    assert cones(saved("#layers=6\n0 in\n"))["name"] == "layers=6"


def test_the_last_title_wins():
    assert cones(saved(CLEAN + "\n#last"))["name"] == "last"


def test_the_printed_ir_has_the_same_patterns(clean):
    assert cones(saved(run(saved(CLEAN)).stdout, "graph.mlir"))["patterns"] == clean["patterns"]


@pytest.fixture
def stream():
    return saved(CLEAN + "\n\ufeff# short\n0 in\n1 Relu 0\n" + CLEAN.replace("two layers", "again"))


def test_the_graphs_of_a_stream_are_mined_together(stream):
    report = cones(stream)
    assert [tuple(graph.values()) for graph in report["graphs"]] == [
        ("two layers", 0, 11),
        ("short", 11, 2),
        ("again", 13, 11),
    ]
    assert [row["sites"] for row in report["patterns"] if row["tree"] == "Relu(Add(MatMul,w))"] == [[5, 10, 18, 23]]


def test_target_selects_one_graph_of_a_stream(clean, stream):
    assert cones(stream, "target=again")["patterns"] == clean["patterns"]


@pytest.mark.parametrize(
    "text, message",
    [
        pytest.param("0 in\n\n1\n", "3:1: error: the line is short", id="short-line"),
        pytest.param(
            "0 in\r\n1 Relu x\r\n", "2:8: error: expected an operand's index, found 'x'", id="word-as-operand"
        ),
        pytest.param("0 in\n1 Relu -1\n", "2:8: error: expected an operand's index", id="negative-operand"),
        pytest.param(
            "0 in\n1 Relu 99999999999999999999\n", "2:8: error: expected an operand's index", id="huge-operand"
        ),
        pytest.param(
            "0 in\n1 Relu 0 # 5\n", "2:10: error: expected an operand's index, found '#'", id="trailing-comment"
        ),
        pytest.param(
            "0 in\n1 Relu 2\n0 in\n1 w\n2 w\n", "2:1: error: operand 2 names no node", id="operand-of-another-graph"
        ),
        pytest.param("# t\n0 in\n1 Relu 1\n", "3:1: error: node 1 is on a cycle", id="own-operand"),
        pytest.param("0 Relu 1\n1 Relu 2\n2 Relu 1\n3 in\n", "3:1: error: node 2 is on a cycle", id="cycle"),
        pytest.param("0 in\n2 Relu 0\n", "2:1: error: expected node 1, found 2", id="skipped-index"),
        pytest.param("# t\nin\n", "2:1: error: expected a node's index", id="no-index"),
        pytest.param("# only a title\n", "error: the graph dump has no nodes", id="no-nodes"),
    ],
)
def test_a_faulty_dump_is_refused_at_its_place(text, message):
    assert message in refusal(saved(text))


@pytest.mark.parametrize(
    "option, message",
    [
        pytest.param("max-depth=1025", "from 1 to 1024", id="max-depth"),
        pytest.param("min-depth=7", "must not exceed max-depth", id="min-depth"),
        pytest.param("top=-1", "from 0 to", id="top"),
        pytest.param("mine=all", "choose from: patterns, motifs, fusions", id="mine"),
        pytest.param("target=other", "choose from: two layers", id="target"),
    ],
)
def test_a_bad_option_is_refused(option, message):
    assert message in refusal(saved(CLEAN), f"--rlx-cone-report={option}")


def test_mlir_that_starts_with_an_alias_is_no_dump():
    assert run(saved("#map = affine_map<(i) -> (i)>\nmodule {}\n")).returncode == 0
