# RUN: %pytest %s
"""Made-up traces of several engines, in which each site has a duration of its own."""

import json

import pytest
from harness import EXAMPLES, TINY, assert_near, checkpoint, saved, sites
from tracing import MODEL, in_turn, kernel, kineto, profile, refused, times

GEMM, NORM, ATTEND = "nvjet_tst_64x8", "vllm::fused_add_rms_norm_kernel", "flash::FlashAttnFwdSm90<cutlass::gemm>"
ROPE, WRITE, ACT = "rotary_embedding_kernel", "reshape_and_cache_flash_kernel", "act_and_mul_kernel"
ATTENTION = [(NORM, 1), (GEMM, 10), (ROPE, 2), (WRITE, 3), (ATTEND, 20), ("FlashAttnFwdCombine", 4), (GEMM, 30)]
DENSE = [(NORM, 1), (GEMM, 40), (ACT, 5), (GEMM, 50)]


def step(layers):
    return [("indexSelectSmallIndex", 6), *layers, (NORM, 1), (GEMM, 60), ("ArgMaxOps", 7)]


def run(kernels, options="", model=MODEL):
    return profile(kineto(in_turn(kernels)), options, model)


STEP = step(2 * (ATTENTION + DENSE))
ONE = {"attn.q+attn.k+attn.v": 20, "attn.attend": 48, "attn.o": 60, "ffn.gate+ffn.up": 80, "ffn.down": 100}
ONE |= {"attn.rope": 4, "attn.kv_write": 6, "ffn.act": 10, "embed.lookup": 6, "head.lm_head": 60, "head.argmax": 7}
ONE |= {"attn.norm": 1, "attn.add+ffn.norm": 2, "ffn.add+attn.norm": 1, "ffn.add+head.final_norm": 1}


def test_each_kernel_of_a_step_goes_to_its_site():
    found = run(STEP)
    assert times(found) == ONE and found["unattributed_us"] == 0 and found["warnings"] == []
    assert (sites(found)["attn.attend"]["calls"], sites(found)["attn.attend"]["kernels"]) == (2, 4)
    assert found["sites"][0]["site"] == "ffn.down" and found["idle_us"] == found["gap_count"] == len(STEP) - 1


@pytest.mark.parametrize("cut", range(3, len(STEP) - 4))
def test_a_trace_may_begin_and_end_anywhere_in_a_step(cut):
    found = run(STEP[cut:] + 3 * STEP + STEP[: cut + 2])
    assert found["steps"] == 3 and times(found) == {site: 3 * us for site, us in ONE.items()}


def test_a_prefill_among_decodes_is_left_out():
    """It would spoil every mean."""
    prefill = [(name.replace("64x8", "256x128"), 100 * us) for name, us in STEP]
    found = run(STEP + prefill + STEP)
    assert found["steps"] == 2 and times(found)["attn.o"] == 120 and "1 of 3 steps" in found["warnings"][0]
    assert found["idle_us"] == 2 * (len(STEP) - 1)


def test_an_engine_may_merge_nothing():
    apart = [
        (NORM, 1),
        (GEMM, 11),
        (GEMM, 12),
        (GEMM, 13),
        *ATTENTION[2:],
        (NORM, 1),
        (GEMM, 41),
        (GEMM, 42),
        *DENSE[2:],
    ]
    assert times(run(step(2 * apart))).items() >= {"attn.k": 24, "attn.v": 26, "ffn.up": 84, "attn.o": 60}.items()


def test_an_engine_may_compile_its_small_ops():
    fused = [("triton_red_fused_mm_attention_0" if name in {NORM, ROPE, ACT} else name, us) for name, us in STEP]
    assert times(run(fused)).items() >= {"attn.add+ffn.norm": 2, "attn.rope": 4, "ffn.act": 10, "attn.o": 60}.items()


def test_an_unknown_kernel_is_unattributed():
    found = run(STEP[:5] + [("mystery", 9)] + STEP[5:])
    assert times(found) == ONE and found["unattributed"] == [{"kernel": "mystery", "calls": 1, "measured_us": 9}]


router, shared = [(GEMM, 8)], [(GEMM, 70), (ACT, 5), (GEMM, 80)]
routed = [("grouped_topk", 2), ("fused_moe_kernel", 300), (ACT, 9), ("fused_moe_kernel", 400), ("moe_sum", 3)]


@pytest.mark.parametrize(
    "moe",
    [
        pytest.param(router + routed + shared, id="shared-last"),
        pytest.param(shared + router + routed, id="shared-first"),
        pytest.param(router + shared + routed, id="shared-after-router"),
    ],
)
def test_latent_attention_and_shared_experts_are_attributed(moe):
    config = json.loads((EXAMPLES / "deepseek-v3/config.json").read_text())
    config |= {"num_hidden_layers": 5, "first_k_dense_replace": 1, "num_nextn_predict_layers": 0}
    del config["quantization_config"]
    # Latent attention with its two absorbed products.
    latent = [(NORM, 1), (GEMM, 10), (NORM, 1), (GEMM, 11), (NORM, 1), (ROPE, 2), ("concat_and_cache_mla_kernel", 3)]
    latent += [(GEMM, 100), ("flash_fwd_splitkv_mla_kernel", 20), (GEMM, 200), (GEMM, 30), (NORM, 1)]
    found = times(run(step(latent + DENSE[1:] + 4 * (latent + moe)), model=checkpoint(config)))
    expected = {"attn.attend": 1600, "attn.q_b": 55, "moe.router": 32, "moe.shared_down": 320, "moe.experts_up": 1200}
    assert found.items() >= expected.items()


@pytest.mark.parametrize("kernels", [pytest.param(STEP, id="one-step"), pytest.param(3 * STEP, id="three-steps")])
@pytest.mark.parametrize(
    "other",
    [
        pytest.param({"num_hidden_layers": 1}, id="fewer-layers"),
        pytest.param({"num_hidden_layers": 3}, id="more-layers"),
        pytest.param({"model_type": "qwen3"}, id="other-type"),
    ],
)
def test_the_trace_of_another_model_is_not_attributed(other, kernels):
    found = run(kernels, model=checkpoint(TINY | other))
    assert found["sites"] == [] and "does not match" in found["warnings"][0]
    assert found["step_ns"] == 1000 * sum(us for _, us in kernels)


def test_kernels_left_over_from_before_the_step_do_not_count():
    # Left over: no launch in the trace, or one from before the first step.
    events = in_turn([("earlier", 500), ("earlier", 500), *STEP])
    for index, event in enumerate(events[1:], 1):
        event["args"]["correlation"] = index
        events.append({"ph": "X", "cat": "cuda_runtime", "name": "launch", "ts": index, "args": {"correlation": index}})
    events.append({"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#3", "ts": 2, "dur": 900})
    found = profile(kineto(events))
    assert found["kernel_ns"] - found["step_ns"] == 10**6 and found["unattributed_us"] == 0


def test_a_second_device_gets_a_warning():
    found = profile(kineto([*in_turn(STEP), kernel(GEMM, 1010, 1, device=1)]))
    assert times(found) == ONE and "2 devices" in found["warnings"][0]


@pytest.fixture(scope="module")
def summary():
    header = "Time (%),Total Time (ns),Instances,Avg (ns),Min (ns),Max (ns),Name\n"
    by_name = {name: [1000 * us for other, us in 2 * STEP if other == name] for name, _ in STEP}
    return saved(header + "".join(f"0,{sum(ns)},{len(ns)},0,{min(ns)},{max(ns)},{n}\n" for n, ns in by_name.items()))


def test_a_summary_has_no_order_so_the_products_share_a_row(summary):
    found = profile(summary)
    assert found["steps"] == 2 and times(found)["attn.attend"] == 96 and max(times(found).values()) == 640


def test_the_summary_of_another_model_is_not_attributed(summary):
    assert profile(summary, model=checkpoint(TINY | {"num_hidden_layers": 3}))["sites"] == []


def test_a_summary_gives_no_timeline(summary):
    assert "a summary lacks" in refused(summary, f"perfetto={saved('')}")


def test_evidence_is_per_launch_and_shared_by_weights():
    # q has twice the weights of k and of v.
    evidence = saved("", "evidence.json")
    run(2 * STEP, f"evidence={evidence}")
    records = json.loads(evidence.read_text())["measurements"]
    q, k, v = [record["measured_us"] for record in records if record["op"] == "rlx.linear"][:3]
    assert_near(q + k + v, 10, 1e-9)
    assert_near(q, 2 * k, 0.01)


def test_a_trace_is_evidence_only_for_its_own_device():
    evidence = saved("", "evidence.json")
    elsewhere = kineto(in_turn(STEP), deviceProperties=[{"name": "NVIDIA H200"}])
    assert "from NVIDIA H200" in refused(elsewhere, f"evidence={evidence}")
    assert profile(elsewhere, "device=h200-sxm")["warnings"] == []


def test_times_below_their_floors_get_a_warning():
    assert "faster than their roofline bounds" in run(STEP, "rows=100000")["warnings"][0]


OWN = 'schema = "rlx.library/1"\nname = "ours"\nversion = "1"\nextends = "vllm-cuda"\n[[kernel]]\nop = "rlx.linear"\n'


def test_a_manifests_own_rules_come_before_those_that_it_inherits():
    renamed = [(name.replace("nvjet", "Our_Rotary_Product"), us) for name, us in STEP]
    assert run(renamed)["sites"] == []
    assert times(run(renamed, "library=" + str(saved(OWN + 'contains = "our_rotary"', "ours.toml")))) == ONE


def test_a_kernel_rule_needs_parts_of_names(summary):
    assert "parts of the names" in refused(summary, f"library={saved(OWN, 'ours.toml')}")
