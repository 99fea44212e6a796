# RUN: %pytest %s
"""Data-parallel attention, the all-to-all of its experts, and links between nodes, against figures worked by hand."""

import pytest
from harness import EXAMPLES, TINY, checkpoint, refusal, run, saved, sites, sizes, validate, venn
from serving_models import MOE, NETWORK, device

MODEL = checkpoint(MOE)


def price(options, more=""):
    return sites(validate(venn(MODEL, f"device={device(more)} modes=multi_seq rows=64 {options}"))["runs"][0])


def test_a_group_attends_to_its_own_sequences_and_experts_to_all():
    whole, grouped = price(""), price("tp=4 ep=4 dp=4")
    for site in ("attn.q", "attn.attend", "moe.router", "moe.experts_up", "moe.experts_down", "head.lm_head"):
        assert 4 * grouped[site]["flops"] == whole[site]["flops"], site
    # 64 tokens make 128 choices, of which a quarter fall on this rank.
    assert (grouped["attn.q"]["rows"], grouped["moe.experts_up"]["rows"]) == (16, 32)
    assert grouped["attn.q"]["params"] == whole["attn.q"]["params"]
    assert not [site for site in grouped.values() if site["op"] in ("rlx.all_reduce", "rlx.all_gather")]


def test_the_ranks_of_a_group_reduce_among_themselves():
    found = price("tp=4 ep=4 dp=2")
    assert found["attn.all_reduce"]["params"]["ranks"] == found["moe.all_reduce"]["params"]["ranks"] == 2
    assert found["moe.dispatch"]["params"]["ranks"] == 4


def test_without_ep_every_rank_gathers_whole_tokens():
    found = price("tp=4 dp=4")
    assert found["moe.experts_up"]["rows"] == 64 and found["moe.experts_up"]["params"]["top_k"] == 2
    # In each of 2 layers, 16 tokens of 512 bytes go to 3 other ranks.
    assert found["moe.dispatch"]["time_us"] == pytest.approx(2 * 16 * 512 * 3 / 10_000)


def test_one_prompt_keeps_one_group_busy():
    found = sites(venn(MODEL, "tp=4 ep=4 dp=4 modes=prefill prefill-rows=100")["runs"][0])
    assert (found["attn.q"]["rows"], found["moe.experts_up"]["rows"]) == (100, 100 * 2 // 4)


@pytest.mark.parametrize("site", ["moe.dispatch", "moe.combine"])
def test_tokens_travel_to_the_ranks_of_their_experts(site):
    to_each_rank = 2 * 16 * 512 * (1 - (3 / 4) ** 2)
    assert price("tp=4 ep=4 dp=4")[site]["time_us"] == pytest.approx(3 * to_each_rank / 10_000)
    # Two of the three other ranks are in the other node.
    assert price("tp=4 ep=4 dp=4", NETWORK)[site]["time_us"] == pytest.approx(2 * to_each_rank / 1000)


def test_a_ring_is_as_slow_as_the_ports_of_a_node():
    def get_us(ranks):
        return price(f"ep={ranks}", NETWORK)["moe.all_reduce"]["time_us"]

    assert get_us(2) == pytest.approx(2 * 64 * 512 * 2 * (1 / 2) / 10_000)
    assert get_us(8) == pytest.approx(2 * 64 * 512 * 2 * (7 / 8) / (2 * 1000))


def test_calibrated_times_wait_for_other_nodes():
    quick, slow = (price("ep=8 cost=calibrated", NETWORK.replace("}", f", latency_us = {us} }}")) for us in (0, 50))
    # In each of 2 layers, up and down a tree of 4 nodes.
    assert slow["moe.all_reduce"]["time_us"] - quick["moe.all_reduce"]["time_us"] == pytest.approx(2 * 4 * 50)


def test_groups_divide_the_cache_and_copy_the_other_weights():
    one, two = sizes(checkpoint(TINY), "rows=8"), sizes(checkpoint(TINY), "tp=2 dp=2 rows=16")
    assert two["weight_bytes"] == one["weight_bytes"] and two["max_rows"] == 2 * one["max_rows"]
    assert two["batches"][0]["memory_bytes"] == one["batches"][0]["memory_bytes"] and two["model"]["dp"] == 2


def test_stored_ir_is_priced_the_same():
    stored = saved(run(MODEL, "--rlx-shard=tp=4 ep=4 dp=2", check=True).stdout, "rank.mlir")
    assert venn(stored)["runs"] == venn(MODEL, "tp=4 ep=4 dp=2")["runs"]


def test_quantized_tokens_are_dispatched_as_such():
    found = sites(venn(EXAMPLES / "deepseek-v3", "tp=16 ep=16 dp=16 modes=multi_seq rows=256")["runs"][0])
    assert [found[it]["params"]["activation"] for it in ("moe.dispatch", "moe.combine")] == ["fp8/g128", "bf16"]


def test_sglang_pads_experts_for_blackwell():
    # 1,536 / 8 = 192, which becomes 256.
    found = venn(EXAMPLES / "qwen3-235b-a22b-fp8", "library=sglang device=b200 tp=8 modes=decode")
    assert sites(found["runs"][0])["moe.experts_down"]["params"]["k"] == 256


def test_what_cannot_run_it_refuses(tmp_path):
    shard = "--rlx-shard=tp=2 ep=2 dp=2"
    assert "cannot lower rlx.all_to_all" in refusal(MODEL, shard, "--convert-rlx-to-linalg")
    assert "no kernel for this rlx.all_to_all" in refusal(MODEL, shard, f"--rlx-compile=output={tmp_path / 'out'}")


@pytest.mark.parametrize(
    "options, cause",
    [
        ("dp=2", "option 'dp': 2 groups do not divide tp=1, which counts the GPUs of all groups"),
        ("tp=2 dp=2 ep=4", "cannot shard at tp=2 ep=4 dp=2: with dp, ep must divide tp"),
        ("dp=0", "option 'dp': expected an integer from 1 to 1024"),
    ],
)
def test_bad_sizes(options, cause):
    assert cause in refusal(MODEL, f"--rlx-shard={options}")


def test_experts_without_a_blend_are_refused():
    text = """func.func @main(%x: tensor<?x8xbf16>, %ids: tensor<?x2xi32>) -> tensor<?x2x8xbf16> {
      %w = rlx.param "w" {split = #rlx.split<axis = 1, [#rlx.part<"n", 8, 1>], experts = true>}
          : !rlx.weight<4x8x8, bf16>
      %y = rlx.expert_linear %x, %w, %ids
          : (tensor<?x8xbf16>, !rlx.weight<4x8x8, bf16>, tensor<?x2xi32>) -> tensor<?x2x8xbf16>
      return %y : tensor<?x2x8xbf16>
    }"""
    assert "cannot shard with dp: only experts" in refusal(saved(text, "a.mlir"), "--rlx-shard=tp=2 ep=2 dp=2")


DISPATCH = """func.func @main(%x: tensor<?x8xbf16>, %ids: tensor<?x2xi32>)
    attributes {rlx.parallelism = #rlx.parallelism<tp = 4, ep = 4, dp = 2>} {
  %y, %own = rlx.all_to_all %x, %ids {ranks = 4, groups = 2, experts = 8, local_experts = 2}
      : (tensor<?x8xbf16>, tensor<?x2xi32>) -> (tensor<?x8xbf16>, tensor<?x1xi32>)
  return
}"""


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"groups = 2": "groups = 3"}, "rank count 4 is not a multiple of groups 3"),
        ({"local_experts = 2": "local_experts = 9"}, "no more local experts than experts"),
        ({"?x8": "4x8"}, "of one type, with dynamic rows"),
        ({"{ranks": "{combine, ranks"}, "no weights and no routes in a combine"),
        ({", %own": "", ", tensor<?x1xi32>": ""}, "a route for the ids and each weight"),
        ({"?x1xi32": "?x3xi32"}, "a route of shape ?x2, found ?x3"),
        ({"dp = 2": "dp = 0"}, "expected a dp that divides tp"),
    ],
)
def test_bad_ir(changes, cause):
    text = DISPATCH
    for right, wrong in changes.items():
        text = text.replace(right, wrong)
    assert cause in refusal(saved(text, "a.mlir"))


def test_a_network_needs_links():
    path = device(NETWORK)
    path.write_text(path.read_text().replace("link_gbps = 10", ""))
    assert "network: needs link_gbps" in refusal(MODEL, f"--venn-report=device={path}")
