# RUN: %pytest %s
"""Kernels under the names that engines give them, and under names that no rule knows."""

import json
import tomllib
from pathlib import Path

import pytest
from harness import ROOT, TINY, checkpoint, page, saved, sites
from tracing import MODEL, in_turn, kineto, profile, times

INPUTS = Path(__file__).parent / "Inputs"
NORM = "rms_norm_kernel"
# A kernel, its microseconds and its sites.
ATTENTION = [
    (NORM, 1, None),
    ("nvjet_qkv", 10, "attn.q+attn.k+attn.v"),
    ("rotary_embedding_kernel", 2, "attn.rope"),
    ("reshape_and_cache_kernel", 3, "attn.kv_write"),
    ("flash_fwd_kernel", 20, "attn.attend"),
    ("nvjet_o", 30, "attn.o"),
    (NORM, 1, None),
]
DENSE = [("nvjet_up", 40, "ffn.gate+ffn.up"), ("act_and_mul_kernel", 5, "ffn.act"), ("nvjet_down", 50, "ffn.down")]
EXPERTS = [
    ("nvjet_router", 8, "moe.router"),
    ("topkGating", 2, "moe.top_k"),
    ("fused_moe_kernel_up", 300, "moe.experts_up"),
    ("act_and_mul_kernel", 5, "moe.experts_act"),
    ("fused_moe_kernel_down", 400, "moe.experts_down"),
    ("moe_sum", 3, None),
]
MIXTRAL = checkpoint(TINY | {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2})
HEAVY = ["nvjet_qkv", "flash_fwd_kernel", "nvjet_o", "nvjet_up", "nvjet_down", "nvjet_head"]
# Names that both vendors' rules know.
PORTABLE = {name: name.replace("nvjet", "gemm").replace("flash_fwd", "attn_fwd") for name in [*HEAVY, "nvjet_router"]}


def step(block=DENSE, layers=2):
    head = [(NORM, 1, None), ("nvjet_head", 60, "head.lm_head")]
    return [("indexSelectSmallIndex", 6, "embed.lookup"), *layers * (ATTENTION + block), *head]


def trace(kernels, **renamed):
    return kineto(in_turn([(renamed.get(name, name), us) for name, us, _ in kernels]))


def expected(kernels):
    return {site: sum(us for _, us, own in kernels if own == site) for _, _, site in kernels if site}


def after(kernels, name, added):
    return [each for one in kernels for each in ([one, added] if one[0] == name else [one])]


def manifest(rules):
    return saved('schema = "rlx.library/1"\nname = "ours"\nversion = "1"\nextends = "vllm-cuda"\n' + rules, "ours.toml")


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("name", HEAVY)
def test_an_unknown_heavy_kernel_is_attributed_by_its_place(name, steps):
    kernels = steps * step()
    found = profile(trace(kernels, **{name: "mystery"}))
    assert times(found).items() >= expected(kernels).items() and found["steps"] == steps
    (site,) = {site for own, _, site in kernels if own == name}
    (proposal,) = found["proposals"]
    assert (proposal["kernel"], proposal["sites"], proposal["attributed"]) == ("mystery", site.split("+"), True)
    assert "attributed on that assumption" in found["warnings"][0]


@pytest.mark.parametrize("cut", range(3, 20, 3))
def test_a_trace_with_unknown_kernels_may_begin_and_end_anywhere(cut):
    found = profile(trace(step()[cut:] + 2 * step() + step()[: cut + 1], nvjet_o="one", flash_fwd_kernel="other"))
    assert times(found).items() >= expected(2 * step()).items()


def test_unknown_kernels_that_fit_two_ways_attribute_nothing():
    # Without small kernels, the two may as well be Q, K and V and the attention as the attention and its output.
    heavy = [kernel for kernel in step() if kernel[0] in HEAVY]
    found = profile(trace(heavy[1:] + 2 * heavy + heavy[:1], nvjet_o="one", flash_fwd_kernel="other"))
    assert found["sites"] == []


@pytest.mark.parametrize("name", [*HEAVY, "rotary_embedding_kernel", "act_and_mul_kernel", NORM])
def test_the_proposed_rule_gives_the_report_of_the_known_name(name):
    renamed = trace(step(), **{name: 'void ours::mystery<1, "x">(float*)'})
    (proposal,) = profile(renamed)["proposals"]
    assert tomllib.loads(proposal["rule"])["kernel"][0]["contains"] == "mystery"
    found = profile(renamed, f"library={manifest(proposal['rule'])}")
    assert times(found).items() >= expected(step()).items() and found["warnings"] == found["proposals"] == []


def test_a_proposed_rule_meets_no_other_kernel():
    (proposal,) = profile(trace(step(), nvjet_o='kernel<"a\\">'))["proposals"]
    assert tomllib.loads(proposal["rule"])["kernel"] == [{"contains": 'kernel<"a\\">', "op": "rlx.linear"}]


def test_the_page_gives_the_rule():
    text = page(MODEL, f"trace={trace(step(), nvjet_o='mystery')}", "rlx-profile-report")
    assert '{ contains = "mystery", op = "rlx.linear" }' in text


def test_a_small_kernel_gets_a_proposal_but_no_site():
    found = profile(trace(step(), rotary_embedding_kernel="mystery"))
    assert [(one["sites"], one["attributed"]) for one in found["proposals"]] == [(["attn.rope"], False)]
    assert found["unattributed_us"] == 4 and found["warnings"] == []


def test_the_longer_of_two_unknown_kernels_is_the_heavy_one():
    found = profile(trace(after(step(), "flash_fwd_kernel", ("helper", 4, None)), flash_fwd_kernel="mystery"))
    assert times(found)["attn.attend"] == 40 and found["unattributed_us"] == 8
    helper = tomllib.loads(found["proposals"][1]["rule"])["kernel"]
    assert helper == [{"contains": "helper", "op": "rlx.attention", "extra": True}]


@pytest.mark.parametrize("rival", [("rival", 15, None), ("elementwise_kernel", 25, None)], ids=["unknown", "known"])
def test_a_kernel_with_a_rival_stays_unattributed(rival):
    kernels = after(after(step(), "flash_fwd_kernel", rival), "flash_fwd_kernel", ("splitkv_combine", 1, None))
    found = profile(trace(kernels, flash_fwd_kernel="mystery"))
    assert "attn.attend" not in times(found) and times(found)["attn.o"] == 60
    assert "stay unattributed" in found["warnings"][0] and not found["proposals"][0]["attributed"]


def test_a_guess_gives_no_evidence():
    evidence = saved("", "evidence.json")
    profile(trace(step(), flash_fwd_kernel="mystery"), f"evidence={evidence}")
    ops = {record["op"] for record in json.loads(evidence.read_text())["measurements"]}
    assert "rlx.linear" in ops and "rlx.attention" not in ops


def test_kernels_that_run_once_do_not_pass_for_another_layer():
    kernels = [(f"setup_{index}", 100, None) for index in range(8)] + step()
    assert profile(trace(kernels), model=checkpoint(TINY | {"num_hidden_layers": 3}))["sites"] == []


def test_unknown_experts_do_not_pass_for_a_dense_model():
    assert profile(trace(step(EXPERTS), fused_moe_kernel_up="one", fused_moe_kernel_down="other"))["sites"] == []


def test_a_trace_without_a_known_heavy_kernel_is_not_attributed():
    assert profile(trace(step(), **{name: f"k{index}" for index, name in enumerate(HEAVY)}))["sites"] == []


@pytest.mark.parametrize("device", ["h100-sxm", "mi300x"])
def test_both_kernels_of_the_experts_may_be_unknown(device):
    renamed = trace(step(EXPERTS), fused_moe_kernel_up="one", fused_moe_kernel_down="other", **PORTABLE)
    found = profile(renamed, f"device={device}", MIXTRAL)
    assert times(found).items() >= expected(step(EXPERTS)).items()


def summary(kernels, **renamed):
    by_name = {renamed.get(name, name): [1000 * us for own, us, _ in kernels if own == name] for name, _, _ in kernels}
    rows = [f"0,{sum(ns)},{len(ns)},0,{min(ns)},{max(ns)},{name}\n" for name, ns in by_name.items()]
    return saved("Time (%),Total Time (ns),Instances,Avg (ns),Min (ns),Max (ns),Name\n" + "".join(rows))


@pytest.mark.parametrize("name", HEAVY)
def test_an_unknown_kernel_of_a_summary_is_attributed_by_its_count(name):
    found = profile(summary(3 * step(), **{name: "mystery"}))
    # Six layers of 10 + 30 + 40 + 50, and three heads of 60.
    assert (found["steps"], times(found)["attn.attend"], max(times(found).values())) == (3, 120, 960)
    assert "as its count suggests" in found["warnings"][0]


def test_a_summary_with_two_kernels_of_the_missing_count_attributes_neither():
    found = profile(summary(step(), flash_fwd_kernel="one", rotary_embedding_kernel="other"))
    assert "attn.attend" not in times(found) and max(times(found).values()) == 320


def test_a_summary_that_beats_its_floors_gets_a_warning():
    found = profile(INPUTS / "nsys-sum.csv", "device=gb10 rows=4 context=8704", INPUTS / "moe30-fp8")
    assert any("faster than their roofline bounds" in warning for warning in found["warnings"])


def test_a_summary_above_its_floors_gets_no_warning():
    assert profile(summary(100 * step()))["warnings"] == []


@pytest.mark.parametrize("name, broken", [("clean", False), ("quotes", True), ("bytes", True)])
def test_a_broken_python_frame_loses_no_kernel(name, broken):
    found = profile(INPUTS / f"kineto-{name}.json")
    assert (found["kernels"], found["kernel_ns"]) == (3, 30000)
    assert ("not valid JSON in 1 of" in found["warnings"][0]) == broken


def test_the_experts_of_tensorrt_llm_are_known():
    config = json.loads((INPUTS / "moe30-fp8/config.json").read_text())
    del config["quantization_config"]
    found = profile(INPUTS / "trtllm-experts.csv.gz", "device=b200 rows=1", checkpoint(config))
    assert found["unattributed_us"] < 0.01 * found["step_ns"] / 1000 and found["proposals"] == []
    # The file gives each 15 microseconds.
    assert [site["mean_us"] for name, site in sites(found).items() if "experts" in name] == [15, 15]


GROUPED = "TmaWarpSpecializedGroupedGemmInput"


# The names are those that the sources define; the manifest says where.
@pytest.mark.parametrize(
    "old, new",
    [
        ("flash_fwd_kernel", "kernel_mha"),
        ("topkGating", "single_group_topk_warp_kernel"),
        ("topkGating", "_gemma4_routing_kernel"),
        (NORM, "_gemma_rmsnorm_kernel"),
        ("act_and_mul_kernel", "_silu_mul_fp8_quant_deep_gemm"),
        ("act_and_mul_kernel", f"doActivationKernel<float, ({GROUPED}::FpXBlockScalingType)2>"),
        ("fused_moe_kernel_up", "deep_gemm::sm90_fp8_gemm_1d2d_impl<132u, (deep_gemm::GemmType)1>"),
        ("nvjet_o", "deep_gemm::sm90_fp8_gemm_1d2d_impl<132u, (deep_gemm::GemmType)0>"),
    ],
)
def test_a_kernel_of_an_engine_goes_to_its_site(old, new):
    found = profile(trace(step(EXPERTS), **{old: new}), model=MIXTRAL)
    assert times(found).items() >= expected(step(EXPERTS)).items() and found["proposals"] == []


@pytest.mark.parametrize(
    "device, before, helper, site",
    [
        ("h100-sxm", "flash_fwd_kernel", "flash_fwd_combineFlashAttentionForwardCombine", "attn.attend"),
        ("h100-sxm", "topkGating", "__get_group_gemm_starts", "moe.experts_up"),
        ("h100-sxm", "topkGating", f"computeStridesTmaWarpSpecializedKernel({GROUPED})", "moe.experts_up"),
        ("mi300x", "flash_fwd_kernel", "paged_attention_decode_ps_reduce_kernel", "attn.attend"),
        ("mi300x", "nvjet_o", "_gemm_afp4wfp4_reduce_kernel", "attn.o"),
    ],
)
def test_a_helper_is_not_taken_for_a_heavy_kernel(device, before, helper, site):
    kernels = after(step(EXPERTS), before, (helper, 1, site))
    found = profile(trace(kernels, **PORTABLE), f"device={device}", MIXTRAL)
    assert times(found).items() >= expected(kernels).items() and found["proposals"] == []


@pytest.mark.parametrize(
    "name, op",
    [
        ("topKPerRowDecode", "rlx.index_select"),
        ("persistent_topk_kernel", "rlx.index_select"),
        ("_fused_post_conv_kernel", "rlx.gated_delta"),
        ("merge_16x16_to_64x64_inverse_kernel", "rlx.gated_delta"),
    ],
)
@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_the_first_rule_of_a_helper_names_its_op(vendor, name, op):
    rules = tomllib.loads((ROOT / f"data/packages/{vendor}-traces.toml").read_text())["kernel"]
    for rule in rules:
        parts = [rule["contains"]] if isinstance(rule["contains"], str) else rule["contains"]
        if any(part.lower() in name.lower() for part in parts):
            break
    assert (rule.get("op"), rule.get("extra")) == (op, True)


def test_a_sampler_does_not_make_a_deeper_model_match():
    found = profile(summary(10 * (step(layers=4) + [("my_sampler", 60, None)])))
    assert found["attributed_by"] == "nothing" and not found.get("proposals")


def test_proposed_rules_work_in_their_order_when_one_name_contains_another():
    kernels = 3 * after(step(), "flash_fwd_kernel", ("_my_kernel_stage2", 2, None))
    path = trace(kernels, flash_fwd_kernel="_my_kernel")
    rules = "\n".join(proposal["rule"] for proposal in profile(path)["proposals"])
    found = profile(path, f"library={manifest(rules)}")
    assert found["steps"] == 3 and times(found)["attn.attend"] == 3 * 2 * (20 + 2)
