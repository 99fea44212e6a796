# RUN: %pytest %s
"""A user fits a GPU whose law we know, and reports then use the fit."""

import itertools
import statistics
import tomllib

import pytest
from calibrating import GEMM, calibrate, fault, output, predict, table
from cases import named
from harness import EXAMPLES, assert_near, refusal, report, saved, sites, validate, venn

SPEC = 'schema = "rlx.device/1"\nname = "mine"\narch = "sm_90"\nlibrary = "vllm-cuda"\nbandwidth_gbps = 1000\n'
SPEC += "peak_tflops = { bf16 = 100 }\n"
DEVICE = saved(SPEC, "mine.toml")
LLAMA = EXAMPLES / "llama-3.1-8b"
RUN = "modes=decode rows=1"


def law(m, n, k):
    """7 us to launch, and then 50% of the bandwidth or 40% of the peak, in tiles of 64 rows."""
    return 7 + max(2 * (n * k + m * k + m * n) / 0.5e6, 2 * -(-m // 64) * 64 * n * k / 0.4e8 if m > 16 else 0)


SIZES = [32, 256, 1024, 2048, 4096, 8192, 16384]
shapes = list(itertools.product([1, 4, 16, 64, 128, 512, 2048, 8192], SIZES, SIZES))
TABLE = table(f"{GEMM},latency_us", [("bf16", *shape, law(*shape)) for shape in shapes])
FILE = DEVICE.parent / "calibration.toml"


@pytest.fixture(scope="module")
def fitting():
    """Writes FILE."""
    done = calibrate("fit", f"--device={DEVICE}", TABLE, "-o", FILE)
    assert done.returncode == 0, done.stderr
    return done


pytestmark = pytest.mark.usefixtures("fitting")


def test_fit_reports_its_error_and_repeats(fitting):
    assert "gemm, held out" in fitting.stderr
    assert output("fit", f"--device={DEVICE}", TABLE) == FILE.read_text()


def test_fit_recovers_the_law():
    fitted = tomllib.loads(FILE.read_text())
    assert_near(fitted["launch_us"], 7, 0.01)
    assert_near(fitted["memory_efficiency"], 0.5, 0.06)
    assert_near(fitted["compute_efficiency"], 0.4, 0.03)
    assert 0 < fitted["error"]["gemm"]["median"] < 0.05


@pytest.mark.parametrize(
    "shape", [(2, 6144, 3072), (8, 28672, 4096), (1024, 5120, 14336), (100_000, 100_000, 100_000)], ids=str
)
def test_unseen_shape_is_predicted(shape):
    [time] = predict(DEVICE, GEMM, [("bf16", *shape)], f"--calibration={FILE}")
    assert_near(time, law(*shape), 0.1)


@pytest.mark.parametrize("named_by", ["option", "device"])
def test_passes_use_the_formula_of_predict(named_by):
    fitted = tomllib.loads(FILE.read_text())
    [down] = predict(DEVICE, GEMM, [("bf16", 1, 4096, 14336)], f"--calibration={FILE}")
    naming = DEVICE.parent / "naming.toml"
    naming.write_text(SPEC + 'calibration = "calibration.toml"\n')
    options = f"device={DEVICE} calibration={FILE}" if named_by == "option" else f"device={naming}"
    result = validate(venn(LLAMA, f"{RUN} {options}"))
    assert_near(sites(result["runs"][0])["ffn.down"]["time_us"], 32 * down, 1e-4)
    assert result["cost"]["source"] == "table.csv" and not result["cost"]["coarse"]
    assert result["cost"]["expected_error"] == [{"of": "gemm"} | fitted["error"]["gemm"]]
    mine, other = validate(report("rlx-matrix-report", LLAMA, f"devices={DEVICE},b200 calibration={FILE}"))["cells"]
    assert_near(mine["total_us"], result["runs"][0]["total_us"], 1e-6)
    assert "aiconfigurator" in other["cost"]["source"]


def test_device_without_a_fit_is_bound_or_coarse():
    assert venn(LLAMA, f"{RUN} device={DEVICE}")["cost"]["basis"] == "bound"
    assert venn(LLAMA, f"{RUN} device={DEVICE} cost=calibrated")["cost"]["coarse"]


def test_predict_refuses_the_fit_of_another_device():
    assert "it calibrates mine, not b200" in fault("predict", "--device=b200", f"--calibration={FILE}", TABLE)


@pytest.mark.parametrize(
    "options, words",
    named(
        {
            "other-device": (f"calibration={FILE}", "it calibrates mine, which is not a device of this report"),
            "twice": (f"device={DEVICE} calibration={FILE},{FILE}", "an earlier file calibrates mine too"),
            "with-bound": (f"device={DEVICE} calibration={FILE} cost=bound", "no effect with cost=bound"),
            "as-output": (f"device={DEVICE} calibration={FILE} output={FILE}", "calibration.toml"),
            "unknown-name": ("calibration=h100", "unknown calibration 'h100'"),
        }
    ),
)
def test_misused_calibration_is_refused(options, words):
    assert words in refusal(LLAMA, f"--venn-report={options}")


@pytest.mark.parametrize(
    "damage, words",
    named(
        {
            "newer-schema": (lambda text: text.replace("calibration/1", "calibration/2"), "c.toml:1:"),
            "unknown-term": (lambda text: text.replace("terms.depth", "terms.deep"), "unknown key 'deep'"),
            "unknown-factor": (
                lambda text: text.replace("terms.depth = { scale", "terms.depth = { m_3_5 = 1, scale"),
                "the term has no such factor",
            ),
            "negative-scale": (
                lambda text: text.replace("terms.depth = { scale = ", "terms.depth = { scale = -"),
                "depth.scale: expected a number from",
            ),
            "missing-term": (lambda text: text.replace("terms.depth", "# "), "depth.scale"),
            "efficiency-above-one": (
                lambda text: text.replace("memory_efficiency = 0", "memory_efficiency = 5"),
                "expected a number from 0.001 to 1",
            ),
            "repeated-fit": (
                lambda text: text + text[text.index("[[fit]]") :],
                "an earlier fit has this op and format",
            ),
        }
    ),
)
def test_damaged_calibration_is_refused(damage, words):
    text = damage(FILE.read_text())
    message = refusal(LLAMA, f"--venn-report=device={DEVICE} calibration={saved(text, 'c.toml')}")
    assert words in message


def fit_table(rows):
    return saved(output("fit", f"--device={DEVICE}", "--folds=0", table(f"{GEMM},latency_us", rows)), "c.toml")


def test_a_batch_size_at_which_the_whole_table_is_slow_is_not_learnt():
    sizes = itertools.product([1, 2, 4, 16, 64, 512], SIZES, SIZES)
    fitted = fit_table([("bf16", m, n, k, law(m, n, k) + 20 * (m == 1)) for m, n, k in sizes])
    [time] = predict(DEVICE, GEMM, [("bf16", 1, 1024, 2048)], f"--calibration={fitted}")
    assert_near(time, law(1, 1024, 2048), 0.1)


def test_a_launch_is_half_of_a_tiny_quantized_gemm_if_that_is_longer():
    rows = [
        (dtype, *shape, law(*shape) + extra) for dtype, extra in [("bf16", 0), ("fp8", 11)] for shape in shapes[:49]
    ]
    assert_near(tomllib.loads(fit_table(rows).read_text())["launch_us"], (7 + 11) / 2, 0.01)


def test_what_one_format_adds_to_every_call_is_the_benchmarks_own():
    extras = {"bf16": 0, "fp8": 7, "fp8_block": 40}
    rows = [(dtype, *shape, law(*shape) + extra) for dtype, extra in extras.items() for shape in shapes[:49]]
    fits = {fit["format"]: fit["replay_us"] for fit in tomllib.loads(fit_table(rows).read_text())["fit"]}
    assert fits["fp8"] < 0.1
    tiny = statistics.median(law(m, n, k) for m, n, k in shapes[:49] if m * n * k <= 2**20)
    assert_near(fits["fp8_block"], tiny + 40 - 3 * 7, 0.03)
