# REQUIRES: slow
# RUN: %python %s
"""Cones and motifs against miners that build every string."""

import random
import re
from collections import Counter, defaultdict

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


compared = Counter()
for seed in range(80):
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
    patterns = [
        {key: row[key] for key in row if key != "hint"} | {"tree": unfold(row["tree"])} for row in report["patterns"]
    ]
    assert patterns == naive_cones(nodes, *limits), seed
    assert report["motifs"] == naive_motifs(nodes, *limits), seed
    brief = cones(dump(nodes), f"top=3 {options}")
    assert all(brief[key] == report[key][:3] for key in ("patterns", "motifs", "fusions")), seed
    compared.update(patterns=len(patterns), motifs=len(report["motifs"]))
assert min(compared.values()) > 500, compared

# The figures that are published for six layers of relu(x @ W + b).
mlp = [("in", [])]
for x in range(0, 30, 5):
    mlp += [("w", []), ("MatMul", [x, x + 1]), ("w", []), ("Add", [x + 2, x + 3]), ("Relu", [x + 4])]
motifs = cones(dump(mlp))["motifs"]
assert len(motifs) == 15 and (motifs[0]["length"], motifs[0]["count"], motifs[0]["score"]) == (6, 5, 30)
assert [row["score"] for row in motifs if row["ops"] == ["MatMul", "Binary", "Activation"]] == [18]

# Add(x, x) doubles the tree at each depth.
doubling = dump([("in", [])] + [("Add", [i, i]) for i in range(100)])
(top,) = cones(doubling, "max-depth=12 top=1")["patterns"]
assert top["tree"].startswith("$1=Add(Add,Add); $2=Add($1,$1); ") and len(unfold(top["tree"])) == 36858
assert len(cones(doubling, "max-depth=6 top=1")["patterns"][0]["tree"]) == 570
(top,) = cones(doubling, "max-depth=90 top=1")["patterns"]
assert top["score"] == 2**63 - 1 and len(top["tree"]) < 4096

deep = cones(dump([("in", [])] + [("Relu", [i]) for i in range(10**6)]))
assert deep["nodes"] == 10**6 + 1 and deep["patterns"][0]["count"] == 10**6 - 6 and not deep["fusions_complete"]
backward = cones(dump([("Relu", [i + 1]) for i in range(10**6)] + [("in", [])]), "mine=patterns")
assert backward["patterns"][0]["count"] == 10**6 - 6


def hint(*ops):
    """Of the last of `ops`, which follow an input and a weight."""
    nodes = [("in", []), ("w", []), *ops]
    rows = cones(dump(nodes), "min-depth=6 min-count=1 top=0")["patterns"]
    return next(row["hint"] for row in rows if row["sites"] == [len(nodes) - 1])


linear = ("MatMul", [0, 1]), ("Add", [2, 1])
assert hint(*linear) == "matmul"
assert hint(*linear, ("Gelu", [3])) == "linear_with_activation"
assert hint(*linear, ("Gelu", [3]), ("Add", [4, 0])) == "residual_linear"
assert hint(*linear, ("ReluBackward", [3])) == "matmul"
assert hint(*linear, ("Relu", [3]), ("ScatterAdd", [4, 0])) == "linear_with_activation"
assert hint(("Relu", [0]), ("MatMul", [2, 1])) == "matmul"
assert hint(("Softmax", [0]), ("MatMul", [2, 1])) == "attention"
assert hint(("TopK", [0]), ("Softmax", [2])) == "experts"
assert hint(("TopKGrad", [0]), ("NotAttention", [2])) == "other"

(odd,) = cones(dump([("a,b", []), ('f(")', [0]), ('f(")', [0])]))["patterns"]
assert (odd["tree"], odd["score"]) == (r'"f(\")"("a,b")', 4)
