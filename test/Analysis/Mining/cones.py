# REQUIRES: slow
# RUN: %pytest %s
"""Cones and motifs against miners that build every string."""

import random
import re
from collections import defaultdict
from functools import cache

import pytest
from harness import cones, dump


def naive_cones(nodes, least, most, min_count):
    level, rows = [label for label, _ in nodes], {}
    for depth in range(1, most + 1):
        level = [f"{label}({','.join(level[i] for i in inputs)})" if inputs else label for label, inputs in nodes]
        groups = defaultdict(list)
        for index, tree in enumerate(level):
            groups[tree].append(index)
        for tree, roots in groups.items():
            if depth >= least and "(" in tree and len(roots) >= min_count:
                score = len(roots) * (tree.count("(") + 1)
                rows.setdefault(
                    tree, {"tree": tree, "depth": depth, "count": len(roots), "score": score, "sites": roots[:6]}
                )
    return sorted(rows.values(), key=lambda row: (-row["score"], -row["count"], row["tree"].encode()))


def naive_motifs(nodes, least, most, min_count):
    coarse = {"Relu": "Activation", "Silu": "Activation", "Add": "Binary", "Mul": "Binary", "CmpLt": "Compare"}
    uses, starts = defaultdict(list), defaultdict(list)
    for index, (_, inputs) in enumerate(nodes):
        for source in inputs:
            uses[source].append(index)
    for start in (index for index, (_, inputs) in enumerate(nodes) if inputs):
        chain = [start]
        while len(chain) < most and len(uses[chain[-1]]) == 1:
            chain += uses[chain[-1]]
            if len(chain) >= least:
                starts[tuple(coarse.get(nodes[i][0], nodes[i][0]) for i in chain)].append(start)
    rows = [
        {"ops": list(ops), "length": len(ops), "count": len(found), "score": len(found) * len(ops), "sites": found[:4]}
        for ops, found in starts.items()
        if len(found) >= min_count
    ]
    return sorted(rows, key=lambda row: (-row["score"], -row["count"], row["ops"]))


def unfold(tree):
    *definitions, root = tree.split("; ")
    names = {}
    for name, text in (*(definition.split("=") for definition in definitions), ("root", root)):
        names[name] = re.sub(r"\$\d+", lambda found: names[found[0]], text)
    return names["root"]


SEEDS = range(80)


@cache
def mined(seed):
    """A random graph, random limits, the options that state them, and the report."""
    rng = random.Random(seed)
    # Labels that are prefixes of others, before and after the brackets in byte order.
    labels = rng.sample(
        ["Add", "Add!", "Add+", "Add2", "Mul", "Relu", "Silu", "MatMul", "CmpLt", "w", "é"], rng.randint(1, 4)
    )
    nodes = [("in", [])]
    for index in range(1, rng.randint(2, 300)):
        arity = rng.choice([0, 1, 1, 1, 2, 2, 3])
        nodes.append(
            (rng.choice(labels), [rng.randint(max(0, index - rng.choice([1, 3, 80])), index - 1) for _ in range(arity)])
        )
    if seed % 3 == 0:
        order = rng.sample(range(len(nodes)), len(nodes))
        nodes = [(nodes[old][0], [order.index(i) for i in nodes[old][1]]) for old in order]
    least = rng.randint(1, 3)
    limits = least, rng.randint(least, 6), rng.randint(1, 3)
    options = "min-depth={} max-depth={} min-count={}".format(*limits)
    report = cones(dump(nodes), f"top=0 {options}")
    return nodes, limits, options, report


@pytest.mark.parametrize("seed", SEEDS)
def test_cones_equal_the_naive_miners(seed):
    nodes, limits, _, report = mined(seed)
    patterns = [
        {key: row[key] for key in row if key != "hint"} | {"tree": unfold(row["tree"])} for row in report["patterns"]
    ]
    assert patterns == naive_cones(nodes, *limits)


@pytest.mark.parametrize("seed", SEEDS)
def test_motifs_equal_the_naive_miners(seed):
    nodes, limits, _, report = mined(seed)
    assert report["motifs"] == naive_motifs(nodes, *limits)


@pytest.mark.parametrize("seed", SEEDS)
def test_top_keeps_the_first_rows(seed):
    nodes, _, options, report = mined(seed)
    brief = cones(dump(nodes), f"top=3 {options}")
    assert all(brief[key] == report[key][:3] for key in ("patterns", "motifs", "fusions"))


@pytest.mark.parametrize("table", ["patterns", "motifs"])
def test_the_random_graphs_give_many_rows_to_compare(table):
    assert sum(len(report[table]) for *_, report in map(mined, SEEDS)) > 500


def test_an_mlp_has_its_published_motifs():
    # The figures that are published for six layers of relu(x @ W + b).
    mlp = [("in", [])]
    for x in range(0, 30, 5):
        mlp += [("w", []), ("MatMul", [x, x + 1]), ("w", []), ("Add", [x + 2, x + 3]), ("Relu", [x + 4])]
    motifs = cones(dump(mlp))["motifs"]
    assert len(motifs) == 15 and (motifs[0]["length"], motifs[0]["count"], motifs[0]["score"]) == (6, 5, 30)
    assert [row["score"] for row in motifs if row["ops"] == ["MatMul", "Binary", "Activation"]] == [18]


def test_a_tree_that_doubles_is_written_with_shared_names():
    # Add(x, x) doubles the tree at each depth.
    doubling = dump([("in", [])] + [("Add", [i, i]) for i in range(100)])
    (top,) = cones(doubling, "max-depth=12 top=1")["patterns"]
    assert top["tree"].startswith("$1=Add(Add,Add); $2=Add($1,$1); ") and len(unfold(top["tree"])) == 36858
    assert len(cones(doubling, "max-depth=6 top=1")["patterns"][0]["tree"]) == 570
    (top,) = cones(doubling, "max-depth=90 top=1")["patterns"]
    assert top["score"] == 2**63 - 1 and len(top["tree"]) < 4096


def test_a_chain_of_a_million_nodes_is_mined():
    deep = cones(dump([("in", [])] + [("Relu", [i]) for i in range(10**6)]))
    assert deep["nodes"] == 10**6 + 1 and deep["patterns"][0]["count"] == 10**6 - 6 and not deep["fusions_complete"]


def test_a_chain_of_a_million_forward_references_is_mined():
    backward = cones(dump([("Relu", [i + 1]) for i in range(10**6)] + [("in", [])]), "mine=patterns")
    assert backward["patterns"][0]["count"] == 10**6 - 6


def hint(*ops):
    """Of the last of `ops`, which follow an input and a weight."""
    nodes = [("in", []), ("w", []), *ops]
    rows = cones(dump(nodes), "min-depth=6 min-count=1 top=0")["patterns"]
    return next(row["hint"] for row in rows if row["sites"] == [len(nodes) - 1])


LINEAR = ("MatMul", [0, 1]), ("Add", [2, 1])


@pytest.mark.parametrize(
    "ops, expected",
    [
        ([*LINEAR], "matmul"),
        ([*LINEAR, ("Gelu", [3])], "linear_with_activation"),
        ([*LINEAR, ("Gelu", [3]), ("Add", [4, 0])], "residual_linear"),
        ([*LINEAR, ("ReluBackward", [3])], "matmul"),
        ([*LINEAR, ("Relu", [3]), ("ScatterAdd", [4, 0])], "linear_with_activation"),
        ([("Relu", [0]), ("MatMul", [2, 1])], "matmul"),
        ([("Softmax", [0]), ("MatMul", [2, 1])], "attention"),
        ([("TopK", [0]), ("Softmax", [2])], "experts"),
        ([("TopKGrad", [0]), ("NotAttention", [2])], "other"),
    ],
    ids=lambda it: it if isinstance(it, str) else "+".join(label for label, _ in it),
)
def test_a_hint_follows_whole_labels_and_their_order(ops, expected):
    assert hint(*ops) == expected


def test_labels_with_punctuation_are_quoted():
    (odd,) = cones(dump([("a,b", []), ('f(")', [0]), ('f(")', [0])]))["patterns"]
    assert (odd["tree"], odd["score"]) == (r'"f(\")"("a,b")', 4)
