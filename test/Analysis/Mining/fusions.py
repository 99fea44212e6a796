# REQUIRES: slow
# RUN: %pytest %s
"""What is found in real models, and that whatever is found or fused is legal."""

import graphlib
import random
import re
from functools import cache

import pytest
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


@pytest.fixture(scope="module")
def rows():
    return cones(EXAMPLES / "qwen3-32b-fp8", "top=0")["fusions"]


@pytest.mark.parametrize("fusion", VLLM, ids=lambda sites: "+".join(sorted(sites)))
def test_each_fusion_of_vllm_lies_within_a_row(rows, fusion):
    assert any(fusion <= set(row["sites"]) and row["count"] >= 63 for row in rows)


def test_no_row_lies_within_another(rows):
    assert not any(set(a["sites"]) <= set(b["sites"]) for a in rows for b in rows if a is not b)


def test_attention_is_not_fused_with_its_cache_write(rows):
    assert not any({"attn.kv_write", "attn.attend"} <= set(row["sites"]) for row in rows)


def test_rows_are_sorted_by_their_saving(rows):
    assert [row["saved_us"] for row in rows] == sorted((row["saved_us"] for row in rows), reverse=True)


@pytest.mark.parametrize(
    "option, tokens",
    [
        pytest.param("", 1, id="decode"),
        pytest.param("rows=16", 16, id="batch"),
        pytest.param("prefill-rows=100", 100, id="prefill"),
    ],
)
def test_a_fusion_saves_a_round_trip_and_a_launch(option, tokens):
    # The 4096 bf16 values between attn.o and the add are written and read, in each of 32 layers.
    rows = cones(EXAMPLES / "llama-3.1-8b", f"device={ROOT}/test/Inputs/toy.toml {option}")["fusions"]
    (row,) = (row for row in rows if row["sites"] == ["attn.o", "attn.add"])
    assert (row["count"], row["location"], row["layer"]) == (32, "config.json", 0)
    assert_near(row["saved_us"], 32 * (tokens * 2 * 2 * 4096 / 1000 + 100), 1e-12)


def found(nodes):
    return [(row["ops"], row["count"]) for row in cones(dump([("in", []), *nodes]), "top=0")["fusions"]]


def test_what_feeds_a_region_is_a_wildcard_and_operands_that_commute_may_change_places():
    assert found([("A", [0]), ("Exp", [1]), ("Mul", [2, 0]), ("B", [0]), ("Exp", [4]), ("Mul", [0, 5])]) == [
        (["Exp", "Mul"], 2)
    ]


def test_operands_that_do_not_commute_keep_their_places():
    assert found([("A", [0]), ("Exp", [1]), ("Sub", [2, 0]), ("B", [0]), ("Exp", [4]), ("Sub", [0, 5])]) == []


def test_a_shared_operand_is_another_shape_than_two_that_look_alike():
    assert found([("A", [0]), ("Exp", [1]), ("Mul", [2, 2]), ("A", [0]), ("Exp", [4]), ("Mul", [5, 0])]) == []
    assert found([("A", [0]), ("Exp", [1]), ("Mul", [2, 1]), ("A", [0]), ("Exp", [4]), ("Mul", [5, 0])]) == []


def test_a_path_that_leaves_a_region_may_not_come_back():
    assert found([("Exp", [0]), ("A", [1]), ("Add", [1, 2]), ("Exp", [0]), ("A", [4]), ("Add", [4, 5])]) == []


def test_two_regions_may_not_wait_for_each_other():
    assert found([("Exp", [0]), ("Exp", [0]), ("A", [1]), ("A", [2]), ("Sub", [1, 4]), ("Sub", [2, 3])]) == []
    assert found([("Exp", [0]), ("Exp", [0]), ("A", [1]), ("A", [0]), ("Sub", [1, 4]), ("Sub", [2, 3])]) == [
        (["Exp", "Sub"], 2)
    ]


def test_occurrences_do_not_overlap():
    assert found([("Exp", [i]) for i in range(5)]) == [(["Exp", "Exp"], 2)]
    assert len(found([("Exp", [i]) for i in range(1000)])) == 1


SEEDS = range(40)


@cache
def fused_at_random(seed):
    """A random graph, its IR once it is fused, and the nodes of each region."""
    rng = random.Random(seed)
    arities = {"Relu": 1, "Add": 2, "Sub": 2, "MatMul": 2, "Softmax": 1, "Attention": 3, "Other": 2}
    nodes = [("in", [])]
    for index in range(1, 200):
        label = rng.choice(list(arities))
        nodes.append((label, [rng.randint(max(0, index - 6), index - 1) for _ in range(arities[label])]))
    done = run(dump(nodes), "--rlx-fuse", "--mlir-print-debuginfo", "--mlir-print-local-scope")
    assert done.returncode == 0, done.stderr
    bodies = re.findall(r"rlx\.fused.*?rlx\.yield", done.stdout, re.S)
    regions = [[int(line) - 1 for line in re.findall(r'rlx\.node .*":(\d+):1\)', body)] for body in bodies]
    return nodes, done.stdout, regions


@pytest.mark.parametrize("seed", SEEDS)
def test_the_regions_of_a_random_graph_are_legal(seed):
    nodes, text, regions = fused_at_random(seed)
    owner = {}
    for number, members in enumerate(regions):
        anchors = [nodes[i] for i in members if nodes[i][0] in ("MatMul", "Attention")]
        assert len(anchors) < 2 or {(label, inputs[0]) for label, inputs in anchors} == {("MatMul", anchors[0][1][0])}
        assert len(members) > 1 and not owner.keys() & set(members) and all(nodes[i][0] != "Other" for i in members)
        owner |= dict.fromkeys(members, f"region {number}")
    contracted = graphlib.TopologicalSorter()
    for index, (_, inputs) in enumerate(nodes):
        contracted.add(owner.get(index, index), *({owner.get(i, i) for i in inputs} - {owner.get(index, index)}))
    contracted.prepare()  # Raises on a cycle.
    assert text.count("rlx.node") == len(nodes)


def test_the_random_graphs_have_many_fused_nodes():
    assert len({(seed, node) for seed in SEEDS for members in fused_at_random(seed)[2] for node in members}) > 2000


@pytest.fixture(
    scope="module", params=["windowed", *sorted(path.parent.name for path in EXAMPLES.glob("*/config.json"))]
)
def model(request):
    if request.param == "windowed":
        return checkpoint(TINY | {"model_type": "mistral", "sliding_window": 16})
    return EXAMPLES / request.param


@pytest.fixture(scope="module")
def fused(model):
    done = run(model, "--rlx-fuse")
    assert done.returncode == 0, done.stderr
    return saved(done.stdout, "fused.mlir")


def test_fusing_again_changes_nothing(fused):
    assert run(fused, "--rlx-fuse", check=True).stdout == run(fused, check=True).stdout


def test_fusing_keeps_the_sizes(model, fused):
    before, after = sizes(model), sizes(fused)
    assert all(before[key] == after[key] for key in before if key not in ("sites", "smallest_tp"))


def test_fusing_saves_time_and_keeps_the_work(model, fused):
    for apart, together in zip(venn(model, "cost=bound")["runs"], venn(fused, "cost=bound")["runs"], strict=True):
        assert together["total_us"] < apart["total_us"]
        for key in ("flops", "count"):
            assert_near(*(sum(site[key] for site in one["sites"]) for one in (together, apart)), 1e-12, key)
