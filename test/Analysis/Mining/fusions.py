# RUN: %python %s
"""What is found in real models, and that whatever is found or fused is legal."""

import graphlib
import random
import re

from harness import EXAMPLES, ROOT, TINY, assert_near, checkpoint, cones, dump, run, saved, sizes, venn

# vllm-project/vllm, docs/design/fusions.md, and the layers that it merges when it loads them.
VLLM = [
    {"attn.add", "ffn.norm"},
    {"ffn.add", "attn.norm"},
    {"attn.norm", "attn.norm_quant"},
    {"ffn.norm", "ffn.norm_quant"},
    {"ffn.act", "ffn.act_quant"},
    {"attn.q_norm", "attn.k_norm", "attn.rope"},
    {"attn.rope", "attn.kv_write"},
    {"attn.q", "attn.k", "attn.v"},
    {"ffn.gate", "ffn.up"},
]
rows = cones(EXAMPLES / "qwen3-32b-fp8", "top=0")["fusions"]
for fusion in VLLM:
    assert any(fusion <= set(row["sites"]) and row["count"] >= 63 for row in rows), fusion
assert not any(set(a["sites"]) <= set(b["sites"]) for a in rows for b in rows if a is not b)
assert not any({"attn.kv_write", "attn.attend"} <= set(row["sites"]) for row in rows)
assert [row["saved_us"] for row in rows] == sorted((row["saved_us"] for row in rows), reverse=True)

# The 4096 bf16 values between attn.o and the add are written and read, in each of 32 layers.
for option, tokens in (("", 1), ("rows=16", 16), ("prefill-rows=100", 100)):
    rows = cones(EXAMPLES / "llama-3.1-8b", f"device={ROOT}/test/Inputs/toy.toml {option}")["fusions"]
    (row,) = (row for row in rows if row["sites"] == ["attn.o", "attn.add"])
    assert (row["count"], row["location"], row["layer"]) == (32, "config.json", 0)
    assert_near(row["saved_us"], 32 * (tokens * 2 * 2 * 4096 / 1000 + 100), 1e-12)


def found(nodes):
    return [(row["ops"], row["count"]) for row in cones(dump([("in", []), *nodes]), "top=0")["fusions"]]


# What feeds a region is a wildcard, and operands that commute may change places.
assert found([("A", [0]), ("Exp", [1]), ("Mul", [2, 0]), ("B", [0]), ("Exp", [4]), ("Mul", [0, 5])]) == [
    (["Exp", "Mul"], 2)
]
assert found([("A", [0]), ("Exp", [1]), ("Sub", [2, 0]), ("B", [0]), ("Exp", [4]), ("Sub", [0, 5])]) == []
# An operand that is shared is another shape than two that look alike.
assert found([("A", [0]), ("Exp", [1]), ("Mul", [2, 2]), ("A", [0]), ("Exp", [4]), ("Mul", [5, 0])]) == []
assert found([("A", [0]), ("Exp", [1]), ("Mul", [2, 1]), ("A", [0]), ("Exp", [4]), ("Mul", [5, 0])]) == []
# A path that leaves a region may not come back.
assert found([("Exp", [0]), ("A", [1]), ("Add", [1, 2]), ("Exp", [0]), ("A", [4]), ("Add", [4, 5])]) == []
# Nor may two regions wait for each other.
assert found([("Exp", [0]), ("Exp", [0]), ("A", [1]), ("A", [2]), ("Sub", [1, 4]), ("Sub", [2, 3])]) == []
assert found([("Exp", [0]), ("Exp", [0]), ("A", [1]), ("A", [0]), ("Sub", [1, 4]), ("Sub", [2, 3])]) == [
    (["Exp", "Sub"], 2)
]
# Occurrences do not overlap.
assert found([("Exp", [i]) for i in range(5)]) == [(["Exp", "Exp"], 2)]
assert len(found([("Exp", [i]) for i in range(1000)])) == 1

fused_nodes = 0
for seed in range(40):
    rng = random.Random(seed)
    arities = {"Relu": 1, "Add": 2, "Sub": 2, "MatMul": 2, "Softmax": 1, "Attention": 3, "Other": 2}
    nodes = [("in", [])]
    for index in range(1, 200):
        label = rng.choice(list(arities))
        nodes.append((label, [rng.randint(max(0, index - 6), index - 1) for _ in range(arities[label])]))
    done = run(dump(nodes), "--rlx-fuse", "--mlir-print-debuginfo", "--mlir-print-local-scope")
    assert done.returncode == 0, done.stderr
    owner = {}
    for number, body in enumerate(re.findall(r"rlx\.fused.*?rlx\.yield", done.stdout, re.S)):
        members = [int(line) - 1 for line in re.findall(r'rlx\.node .*":(\d+):1\)', body)]
        anchors = [nodes[i] for i in members if nodes[i][0] in ("MatMul", "Attention")]
        assert len(anchors) < 2 or {(label, inputs[0]) for label, inputs in anchors} == {("MatMul", anchors[0][1][0])}
        assert len(members) > 1 and not owner.keys() & set(members) and all(nodes[i][0] != "Other" for i in members)
        owner |= dict.fromkeys(members, f"region {number}")
    contracted = graphlib.TopologicalSorter()
    for index, (_, inputs) in enumerate(nodes):
        contracted.add(owner.get(index, index), *({owner.get(i, i) for i in inputs} - {owner.get(index, index)}))
    contracted.prepare()
    assert done.stdout.count("rlx.node") == len(nodes)
    fused_nodes += len(owner)
assert fused_nodes > 2000, fused_nodes

windowed = checkpoint(TINY | {"model_type": "mistral", "sliding_window": 16})
for model in (windowed, *(path.parent for path in sorted(EXAMPLES.glob("*/config.json")))):
    done = run(model, "--rlx-fuse")
    assert done.returncode == 0, done.stderr
    fused = saved(done.stdout, "fused.mlir")
    assert run(fused, "--rlx-fuse").stdout == run(fused).stdout
    before, after = sizes(model), sizes(fused)
    assert all(before[key] == after[key] for key in before if key not in ("sites", "smallest_tp")), model
    for apart, together in zip(venn(model, "cost=bound")["runs"], venn(fused, "cost=bound")["runs"], strict=True):
        assert together["total_us"] < apart["total_us"]
        for key in ("flops", "count"):
            assert_near(*(sum(site[key] for site in one["sites"]) for one in (together, apart)), 1e-12, key)
