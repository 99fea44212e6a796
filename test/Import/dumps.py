# RUN: %python %s
"""Graph dumps as people save them, and their faults."""

from harness import cones, refusal, run, saved

CLEAN = (
    "# two layers\n0 in\n1 w\n2 MatMul 0 1\n3 w\n4 Add 2 3\n5 Relu 4\n6 w\n7 MatMul 5 6\n8 w\n9 Add 7 8\n10 Relu 9\n"
)

clean = cones(saved(CLEAN))
assert (clean["name"], clean["nodes"]) == ("two layers", 11)
assert [(row["tree"], row["depth"], row["count"], row["score"]) for row in clean["patterns"]] == [
    ("Relu(Add(MatMul,w))", 2, 2, 6)
]
assert [(row["ops"], row["count"]) for row in clean["fusions"]] == [(["MatMul", "Add", "Relu"], 2)]

spaced = CLEAN.replace(" ", "\t").replace("two\tlayers", "two layers").replace("\n", " \r\n")
for form in (spaced, CLEAN.replace("\n", "\r"), CLEAN.rstrip(), CLEAN.replace("Relu ", "Relu  +"), "\ufeff" + CLEAN):
    assert cones(saved(form)) == clean, form
assert cones(saved(CLEAN.encode("utf-16"))) == clean
assert cones(saved(CLEAN.split("\n", 1)[1], "untitled.txt"))["name"] == "untitled"
assert cones(saved("#layers=6\n0 in\n"))["name"] == "layers=6"
assert cones(saved(CLEAN + "\n#last"))["name"] == "last"
assert cones(saved(run(saved(CLEAN)).stdout, "graph.mlir"))["patterns"] == clean["patterns"]

stream = saved(CLEAN + "\n\ufeff# short\n0 in\n1 Relu 0\n" + CLEAN.replace("two layers", "again"))
report = cones(stream)
assert [tuple(graph.values()) for graph in report["graphs"]] == [
    ("two layers", 0, 11),
    ("short", 11, 2),
    ("again", 13, 11),
]
assert [row["sites"] for row in report["patterns"] if row["tree"] == "Relu(Add(MatMul,w))"] == [[5, 10, 18, 23]]
assert cones(stream, "target=again")["patterns"] == clean["patterns"]

for text, message in {
    "0 in\n\n1\n": "3:1: error: the line is short",
    "0 in\r\n1 Relu x\r\n": "2:8: error: expected an operand's index, found 'x'",
    "0 in\n1 Relu -1\n": "2:8: error: expected an operand's index",
    "0 in\n1 Relu 99999999999999999999\n": "2:8: error: expected an operand's index",
    "0 in\n1 Relu 0 # 5\n": "2:10: error: expected an operand's index, found '#'",
    "0 in\n1 Relu 2\n0 in\n1 w\n2 w\n": "2:1: error: operand 2 names no node",
    "# t\n0 in\n1 Relu 1\n": "3:1: error: node 1 is on a cycle",
    "0 Relu 1\n1 Relu 2\n2 Relu 1\n3 in\n": "3:1: error: node 2 is on a cycle",
    "0 in\n2 Relu 0\n": "2:1: error: expected node 1, found 2",
    "# t\nin\n": "2:1: error: expected a node's index",
    "# only a title\n": "error: the graph dump has no nodes",
}.items():
    assert message in refusal(saved(text)), (text, refusal(saved(text)))

for option, message in {
    "max-depth=1025": "from 1 to 1024",
    "min-depth=7": "must not exceed max-depth",
    "top=-1": "from 0 to",
    "mine=all": "choose from: patterns, motifs, fusions",
    "target=other": "choose from: two layers",
}.items():
    assert message in refusal(saved(CLEAN), f"--rlx-cone-report={option}"), option

assert run(saved("#map = affine_map<(i) -> (i)>\nmodule {}\n")).returncode == 0
