# RUN: %pytest %s
"""The rules of cost=calibrated, with constants round enough to follow by hand."""

import json
import tomllib

import pytest
from calibrating import DECODE, EXPERTS, GEMM, PREFILL, predict
from harness import EXAMPLES, ROOT, TINY, assert_near, checkpoint, report, run, saved, sites, validate, venn

MODEL = checkpoint(TINY)
HEAD = 'schema = "rlx.calibration/1"\ndevice = "toy"\nsource = "a guess"\n'
CONSTANTS = saved(HEAD + "launch_us = 10\nmemory_efficiency = 0.5\ncompute_efficiency = 1\n", "c.toml")
TOY = f"device={ROOT / 'test/Inputs/toy.toml'} context=512"
ONE = "modes=decode rows=1"


def kernel(size):
    """The toy moves 1000 bytes in a microsecond, and its kernels half as many."""
    return 10 + size / 500


def calibrated(options=ONE, model=MODEL):
    return validate(venn(model, f"{TOY} calibration={CONSTANTS} {options}"))


def total(rows, *names):
    return sum(rows[name]["time_us"] for name in names)


def text(options, name="venn-report"):
    return run(MODEL, "-o", "/dev/null", f"--{name}=output=- {ONE} {options}").stdout


@pytest.fixture(scope="module")
def step():
    [step] = calibrated()["runs"]
    return step


@pytest.fixture(scope="module")
def rows(step):
    return sites(step)


def test_a_kernel_costs_its_launch_and_its_bytes(rows):
    assert {row["basis"] for row in rows.values()} == {"calibrated"}
    assert_near(rows["ffn.down"]["time_us"], 2 * kernel(2 * (512 * 256 + 512 + 256)), 1e-6)


def test_merged_siblings_share_one_kernel_by_their_bounds(step, rows):
    assert_near(total(rows, "attn.q", "attn.k", "attn.v"), 2 * kernel(2 * (256 * 512 + 256 + 512)), 1e-6)
    assert_near(*(rows["attn.q"][key] / rows["attn.k"][key] for key in ["time_us", "bound_us"]), 1e-6)
    [merged] = [fusion for fusion in step["fusions"] if fusion["fusion"] == "merged_qkv"]
    assert_near(merged["saved_us"], 2 * 2 * kernel(2 * 256), 1e-6)


def test_sites_add_up_to_the_step(step, rows):
    assert_near(step["total_us"], total(rows, *rows), 1e-6)


def test_a_fusion_that_is_off_saves_what_it_says_once_it_is_on():
    qwen = checkpoint(TINY | {"model_type": "qwen3", "head_dim": 64})
    [off], [on] = (calibrated(f"{ONE} {more}", qwen)["runs"] for more in ["", "enable=enable_qk_norm_rope_fusion"])
    [saving] = [fusion["saved_us"] for fusion in off["fusions"] if fusion["status"] == "off_by_default"]
    assert saving > 2 * 2 * 10
    assert_near(off["total_us"] - on["total_us"], saving, 1e-4)


def test_a_fused_region_pays_for_a_launch():
    fused = run(
        MODEL, "--rlx-fuse", "-o", "/dev/null", f"--venn-report=output=- format=json {TOY} {ONE} cost=calibrated"
    )
    assert all(row["time_us"] > row["bound_us"] for row in json.loads(fused.stdout)["runs"][0]["sites"])


def test_a_model_compared_with_itself_takes_the_same_time_on_both_sides():
    kernels = calibrated(f"{ONE} against={MODEL}")["runs"][0]["kernels"]
    assert kernels
    for entry in kernels:
        assert_near(entry["compared_us"], entry["target_us"], 1e-6, entry)


LIBRARY = 'schema = "rlx.library/1"\nname = "ours"\nversion = "1"\n'


def test_a_loop_over_rows_pays_for_its_launches():
    loop = saved(LIBRARY + '[[per_row]]\nsites = "ffn.down"\nsource = "loop.py"\n', "l.toml")
    [flag] = calibrated(f"modes=multi_seq rows=4 library={loop}")["flags"]
    assert_near(flag["added_us"], 2 * 3 * kernel(2 * 512 * 256), 1e-6)


def test_a_slow_path_pays_for_its_launches():
    family = '[[family]]\nid = "naive"\nop = "rlx.attention"\nfallback = true\nmaterializes = "scores"\n'
    slow = saved(LIBRARY + family + 'point = [{ source = "a.py" }]', "l.toml")
    [job] = calibrated(f"{ONE} library={slow}")["work"]
    assert_near(job["saved_us"], 2 * kernel(4 * 4 * 512 * 2), 1e-6)


def evidence(rows, *records):
    common = {"device": "toy", "library": "vllm-cuda", "rows": 1, "source": "a trace"}
    measurements = [
        common | {"op": rows[site]["op"], "params": rows[site]["params"]} | {"measured_us": us, "floor_us": 100}
        for site, us in records
    ]
    return f"evidence={saved(json.dumps({'schema': 'rlx.evidence/1', 'measurements': measurements}), 'e.json')}"


@pytest.fixture(scope="module")
def measured(rows):
    return evidence(rows, ("ffn.down", 2000), ("attn.k", 120), ("attn.v", 140))


def test_measurements_replace_estimates(rows, measured):
    """In a fused launch too. Sites of one shape share theirs."""
    result = calibrated(f"{ONE} {measured}")
    after = sites(result["runs"][0])
    assert {name for name, row in after.items() if row["basis"] == "measured"} == {"ffn.down", "attn.k", "attn.v"}
    assert [after[name]["time_us"] for name in ["ffn.down", "attn.k", "attn.q"]] == [
        4000,
        260,
        rows["attn.q"]["time_us"],
    ]
    assert_near(result["runs"][0]["total_us"], total(after, *after), 1e-6)


def test_a_slow_measurement_is_a_job_to_tune(rows, measured):
    [job] = calibrated(f"{ONE} {measured}")["work"]
    assert job["kind"] == "tune"
    assert_near(job["saved_us"], 4000 - rows["ffn.down"]["time_us"], 1e-6)


def test_a_measurement_that_beats_the_estimate_of_a_fast_kernel_is_no_job(rows):
    assert not calibrated(f"{ONE} {evidence(rows, ('ffn.down', 200))}")["work"]


def test_measured_times_are_marked_except_among_bounds(measured):
    assert "4000.0 (measured)" in text(f"{TOY} {measured} detail=all")
    assert "(measured)" not in text(f"{TOY} {measured} cost=bound")


@pytest.mark.parametrize(
    "options, words",
    [
        pytest.param(
            "device=h100-sxm",
            "calibrated on timed kernels. Expected error, as median (p90): a whole step ",
            id="timed-device",
        ),
        pytest.param(
            "device=mi300x", "coarse estimates: no kernel was timed on this device. Expected error", id="untimed-device"
        ),
        pytest.param("device=mi355x", "figures of 8 other devices", id="other-devices"),
        pytest.param(f"{TOY} calibration={CONSTANTS}", "Their error was not measured.", id="own-constants"),
        pytest.param("device=h100-sxm cost=bound", "Times are roofline bounds", id="bound"),
    ],
)
def test_a_report_says_what_its_times_are(options, words):
    page = text(options)
    assert words in page and ("no launch overhead" in page) == ("cost=bound" in options)


def test_a_baseline_of_another_cost_is_pointed_out():
    bounds = saved(json.dumps(venn(MODEL, f"{ONE} cost=bound")), "b.json")
    assert "The baseline has cost=bound" in text(f"baseline={bounds}")
    assert "The baseline has" not in text(f"baseline={bounds} cost=bound")


def test_the_matrix_says_what_the_times_of_each_device_are():
    page = text("devices=b200,m4-max", "rlx-matrix-report")
    assert "`b200`: Times are estimates" in page and "`m4-max`: Times are coarse" in page


@pytest.mark.parametrize("cost", ["bound", "calibrated"])
def test_a_matrix_cell_has_the_cost_that_was_asked_for(cost):
    [cell] = validate(report("rlx-matrix-report", MODEL, f"devices=b200 cost={cost}"))["cells"]
    assert cell["basis"] == cost
    assert cell["total_us"] == venn(MODEL, f"{ONE} device=b200 cost={cost}")["runs"][0]["total_us"]


def per_layer(model, options, *names):
    rows = sites(venn(EXAMPLES / model, options)["runs"][0])
    return total(rows, *names) / rows[names[0]]["count"]


def replay(op):
    fits = tomllib.loads((ROOT / "data/calibrations/h100-sxm.toml").read_text())["fit"]
    return next(fit["replay_us"] for fit in fits if (fit["op"], fit["format"]) == op)


MANY = "modes=multi_seq rows=16"
ATTENTION = ["attn.attend", "attn.kv_write"]
MOE = ["moe.experts_up", "moe.experts_act", "moe.experts_down", "moe.top_k", "moe.blend"]
FP8 = f"{MANY} precision=attn.o:fp8/tensor:fp8/tensor"


@pytest.mark.parametrize(
    "model, options, names, op, header, row",
    [
        pytest.param("llama-3.1-8b", MANY, ["ffn.gate", "ffn.up"], "gemm", GEMM, ("bf16", 16, 28672, 4096), id="gemm"),
        pytest.param(
            "llama-3.1-8b", FP8, ["attn.o", "attn.attend_quant"], "gemm", GEMM, ("fp8", 16, 4096, 4096), id="fp8-gemm"
        ),
        pytest.param(
            "llama-3.1-8b",
            MANY,
            ATTENTION,
            "decode_attention",
            DECODE,
            (16, 32, 8, 128, 0, "bf16", 4096),
            id="decode-attention",
        ),
        pytest.param(
            "llama-3.1-8b",
            "modes=prefill",
            ATTENTION,
            "prefill_attention",
            PREFILL,
            (1, 4096, 32, 8, 128, 0, "bf16"),
            id="prefill-attention",
        ),
        pytest.param(
            "qwen3-30b-a3b",
            MANY,
            MOE,
            "experts",
            EXPERTS,
            ("bf16", 16, 2048, 768, 8, 128, 1, 1, "uniform"),
            id="experts",
        ),
        pytest.param(
            "qwen3-30b-a3b",
            f"{MANY} tp=4 ep=4",
            MOE,
            "experts",
            EXPERTS,
            ("bf16", 16, 2048, 768, 8, 128, 1, 4, "uniform"),
            id="sharded-experts",
        ),
    ],
)
def test_fitted_sites_add_up_to_a_table_row_less_the_replay_of_its_graph(model, options, names, op, header, row):
    [time] = predict("h100-sxm", header, [row])
    assert_near(per_layer(model, options, *names), time - replay((op, "fp8" if "fp8" in row else "bf16")), 1e-3, names)
