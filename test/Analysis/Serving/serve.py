# RUN: %pytest %s
"""The serve report, against a server that is simulated step by step, the Venn report, and figures worked by hand."""

import statistics

import pytest
from harness import EXAMPLES, TINY, checkpoint, refusal, saved, venn
from serving_models import MOE, device, engine, serve

LLAMA, DEEPSEEK = EXAMPLES / "llama-3.1-8b", EXAMPLES / "deepseek-v3"


def get_us(step):
    return step["total_us"] + step["host_us"]


def simulate(clients, outputs, chunks, decode_us, prompt_us, mixes):
    """Clients that start far apart, under an engine that runs one chunk a step. Gives the mean TPOT and TTFT."""
    now, waiting, running, tpots, ttfts = 0, [], [], [], []
    for step in range(20 * outputs):
        if step % (outputs // clients) == 0 and len(waiting) + len(running) < clients:
            waiting.append({"sent": now, "chunks": chunks})
        now += prompt_us if waiting else decode_us
        for request in list(running) if mixes or not waiting else []:
            request["left"] -= 1
            if request["left"] == 0:
                running.remove(request)
                tpots.append((now - request["first"]) / (outputs - 1))
                waiting.append({"sent": now, "chunks": chunks})
        if waiting and waiting[0]["sent"] < now:
            waiting[0]["chunks"] -= 1
            if waiting[0]["chunks"] == 0:
                ttfts.append(now - waiting.pop(0)["sent"])
                running.append({"first": now, "left": outputs - 1})
    return statistics.mean(tpots[clients:]) / 1e3, statistics.mean(ttfts[clients:]) / 1e3


@pytest.mark.parametrize("mixes", [True, False])
def test_latency_is_that_of_a_simulated_server(mixes):
    manifest = engine(f'serving = {{ source = "a", step_us = 500, mixes_prompts = {str(mixes).lower()} }}')
    options = f"library={manifest} tp=1 concurrency=8 input-tokens=6000 output-tokens=200 chunk-tokens=2100"
    [point] = serve(LLAMA, options)["points"]
    assert point["chunks"] == 3 and point["steps"][1]["prefill"]["decodes"] == (7 if mixes else 0)
    tpot_ms, ttft_ms = simulate(8, 200, 3, *map(get_us, point["steps"]), mixes)
    assert (point["tpot_ms"], point["ttft_ms"]) == pytest.approx((tpot_ms, ttft_ms), rel=0.01)
    assert point["tokens_per_second_per_gpu"] == pytest.approx(8 * 200e3 / (ttft_ms + 199 * tpot_ms), rel=0.01)


@pytest.mark.parametrize(
    "model, layout",
    [
        ("llama-3.1-8b", "tp=2"),
        ("deepseek-v3", "tp=16 ep=16 dp=4"),
        ("qwen3-235b-a22b-fp8", "tp=8"),
        ("nemotron-3.5-lightning", "tp=1"),
    ],
)
def test_steps_cost_what_the_venn_report_says(model, layout):
    """The serve report prices one layer of each kind, and the Venn report every layer."""
    [point] = serve(EXAMPLES / model, f"{layout} concurrency=33 input-tokens=1000 output-tokens=200")["points"]
    steps = "modes=multi_seq,prefill rows=33 context=1100 prefill-rows=1000 prefill-decodes=32"
    for own, run in zip(point["steps"], venn(EXAMPLES / model, f"{layout} {steps}")["runs"], strict=True):
        assert (own["total_us"], own["host_us"]) == pytest.approx((run["total_us"], run["host_us"]), rel=1e-6)
        assert own["launches"] == sum(site["count"] for site in run["sites"])


def test_the_cache_limits_admission():
    # Llama-3.1-8B has 8,030,261,248 weights of 2 bytes, and caches 131,072 bytes a token.
    options = f"library={engine()} tp=1 memory-gb=18 input-tokens=1000 output-tokens=1000 concurrency=9,27"
    full, over = serve(LLAMA, options)["points"]
    assert full["capacity"] == over["running"] == (18e9 - 2 * 8_030_261_248) // (1500 * 131_072) == 9
    assert over["tpot_ms"] == full["tpot_ms"] and over["tokens_per_second_per_gpu"] == full["tokens_per_second_per_gpu"]
    # It waits while two others are served in its place.
    assert over["ttft_ms"] == pytest.approx(full["ttft_ms"] + 2 * (full["ttft_ms"] + 999 * full["tpot_ms"]))


def test_a_layout_that_does_not_fit_has_no_times():
    [point] = serve(DEEPSEEK, "tp=2 concurrency=1")["points"]
    assert (point["fits"], point["verdict"], point["tpot_ms"]) == (False, "blocked", None)


def test_speculation_yields_the_accepted_tokens():
    manifest = engine('extends = "vllm-cuda"\nserving = { source = "a", step_us = 500 }')
    found = serve(DEEPSEEK, f"library={manifest} device=b200 tp=8 concurrency=1 acceptance=0.5 verify-rows=3")
    [point] = found["points"]
    _, _, verify, draft = point["steps"]
    assert found["tokens_per_step"] == 1 + 0.5 + 0.25 and (verify["rows"], draft["mode"]) == (3, "draft")
    assert point["tpot_ms"] == pytest.approx((get_us(verify) + 2 * get_us(draft)) / 1.75 / 1e3)
    assert not point["error_measured"]


def test_experts_count_by_the_engines_share():
    manifest = engine('serving = { source = "a", expert_share = 0.5 }')
    [point] = serve(MOE, f"library={manifest} tp=1 concurrency=1")["points"]
    [run] = venn(checkpoint(MOE), f"library={manifest} modes=decode context=1536")["runs"]
    experts_us = sum(site["time_us"] for site in run["sites"] if site["op"] == "rlx.expert_linear")
    assert experts_us > 0 and 1e3 * point["tpot_ms"] == pytest.approx(run["total_us"] - experts_us / 2)


def test_a_cached_prefix_is_not_computed_again():
    [point] = serve(LLAMA, "tp=1 concurrency=1 input-tokens=1000 prefill-cached=900")["points"]
    assert (point["steps"][1]["rows"], point["steps"][1]["context"]) == (100, 1000)


def list_layouts(found):
    return [(point["tp"], point["ep"], point["dp"]) for point in found["points"]]


def test_a_search_tries_every_layout_that_divides_the_model():
    found = serve(MOE, f"device={device()} library={engine()} concurrency=4 max-gpus=4")
    # Three GPUs divide neither 8 experts nor their width of 512.
    expected = {(tp, ep, dp) for tp in (1, 2, 4) for ep in (1, 2, 4) for dp in (1, 2, 4) if max(ep, dp) <= tp}
    assert set(list_layouts(found)) == expected and found["layouts_tried"] == len(expected)
    order = [(point["gpus"], -point["tokens_per_second_per_gpu"]) for point in found["points"]]
    assert order == sorted(order)
    only = serve(MOE, f"device={device()} library={engine()} concurrency=4 max-gpus=4 ep=4 dp=2")
    assert list_layouts(only) == [(4, 4, 2)]


def test_a_search_has_layouts_that_work_only_by_the_engines_rules():
    # 1,536 / 8 cuts through blocks of 128, which vLLM then halves.
    assert (8, 1, 1) in list_layouts(serve(EXAMPLES / "qwen3-235b-a22b-fp8", "concurrency=1 max-gpus=8 dp=1 ep=1"))


@pytest.mark.parametrize("key", ["tpot_ms", "ttft_ms"])
def test_limits_drop_the_layouts_that_miss_them(key):
    options = "concurrency=64 max-gpus=8 input-tokens=8000"
    every = serve(LLAMA, options)["points"]
    limit = (every[0][key] + every[1][key]) / 2
    kept = serve(LLAMA, f"{options} max-{key.replace('_', '-')}={limit}")["points"]
    assert kept == [point for point in every if point[key] <= limit] and kept[0]["gpus"] == 2


def test_a_layout_that_needs_a_missing_kernel_is_listed_with_it():
    library = EXAMPLES / "libraries/in-house.toml"
    [point] = serve(EXAMPLES / "qwen3-30b-a3b", f"library={library} concurrency=16 max-gpus=1")["points"]
    assert point["verdict"] == "blocked" and point["tpot_ms"] > 0
    assert (point["worst_gap"]["site"], point["worst_gap"]["outcome"]) == ("moe.experts_up", "missing")


def test_an_error_is_stated_only_where_it_was_measured():
    def stated(model, options):
        return [error["of"] for error in serve(model, f"tp=1 concurrency=1 {options}")["expected_error"]]

    assert stated(LLAMA, "") == ["tpot", "ttft"]
    assert stated(LLAMA, "device=mi300x") == stated(LLAMA, "cost=bound") == stated(TINY | {"mystery": 3}, "") == []


@pytest.mark.parametrize(
    "options, cause",
    [
        ("concurrency=1,0", "'concurrency': expected an integer from 1 to 16777216, found '0'"),
        ("input-tokens=0", "'input-tokens': expected an integer from 1"),
        ("output-tokens=1e3", "'output-tokens': expected an integer from 1"),
        ("input-tokens=8 prefill-cached=8", "'prefill-cached': expected an integer from 0 to 7"),
        ("chunk-tokens=0", "'chunk-tokens': expected an integer from 1"),
        ("acceptance=80", "'acceptance': expected a number from 0 to 1, found '80'"),
        ("acceptance=nan", "'acceptance': expected a number from 0 to 1"),
        ("verify-rows=3", "'verify-rows': needs the option acceptance"),
        ("acceptance=1 verify-rows=65", "'verify-rows': expected an integer from 2 to 64"),
        ("max-tpot-ms=0", "'max-tpot-ms': expected a number above 0"),
        ("max-ttft-ms=soon", "'max-ttft-ms': expected a number above 0"),
        ("max-gpus=1025", "'max-gpus': expected an integer from 1 to 1024"),
        ("tp=1 max-gpus=8", "'max-gpus': it has no effect once the layout is chosen"),
        ("ep=2", "no layout of up to 64 GPUs works"),
        ("tp=3", "cannot shard at tp=3"),
    ],
)
def test_bad_options(options, cause):
    assert cause in refusal(checkpoint(TINY), f"--rlx-serve-report={options}")


@pytest.mark.parametrize(
    "line, options, cause",
    [
        ("memory_gb = 1", "", "round has no memory_gb"),
        ("link_gbps = 10", "tp=2", "'device': round has no link_gbps"),
        ("link_gbps = 10", "max-gpus=2", "'max-gpus': round has no link_gbps"),
    ],
)
def test_what_a_device_must_say(line, options, cause):
    path = device()
    path.write_text(path.read_text().replace(line, ""))
    assert cause in refusal(checkpoint(TINY), f"--rlx-serve-report=device={path} {options}")


def test_a_bad_constant_is_located():
    path = engine('serving = { source = "a", step_us = -1 }')
    error = refusal(checkpoint(TINY), f"--rlx-serve-report=library={path}")
    assert "plain.toml:4:" in error and "serving.step_us: expected a number from 0 to 1e9" in error


@pytest.mark.parametrize("rows, cause", [("4", "whose shapes are static"), ("?", "that has no rlx.param")])
def test_other_ir_is_refused(rows, cause):
    text = "func.func @main(%x: T) -> T {\n %y = math.exp %x : T\n return %y : T\n}".replace(
        "T", f"tensor<{rows}x8xf32>"
    )
    assert f"cannot serve a function {cause}" in refusal(saved(text, "a.mlir"), "--rlx-serve-report")
