# RUN: %pytest %s
"""What the pages of the serve report say first, and where the plot puts each point."""

import re

from harness import EXAMPLES, TINY, assert_provisional, checkpoint, first_screen, page
from serving_models import serve

LLAMA = EXAMPLES / "llama-3.1-8b"


def show(model, options, form="md"):
    return page(model, options, "rlx-serve-report", form)


def test_the_answer_comes_first():
    # 671 GB of weights need more than 8 GPUs of 85 GB, less what the engine keeps.
    assert "**16 GPUs**" in first_screen(show(EXAMPLES / "deepseek-v3", "concurrency=8 max-gpus=16 dp=1 ep=1"))
    assert "**No layout of up to 4 GPUs fits**" in show(EXAMPLES / "deepseek-v3", "max-gpus=4")
    assert "**No layout of up to 2 GPUs meets the limits**" in show(LLAMA, "max-gpus=2 max-tpot-ms=0.1")
    assert "**That misses the limits.**" in show(LLAMA, "tp=1 max-tpot-ms=0.1")
    assert "**Does not fit:**" in show(LLAMA, "tp=1 memory-gb=10")
    assert "the others wait" in first_screen(show(LLAMA, "tp=1 concurrency=4096"))
    # 768 requests of 1,536 tokens cache 155 GB, which two GPUs do not have beside 16 GB of weights and the reserve.
    assert "runs all requests at once is `tp=4 ep=1`" in show(LLAMA, "concurrency=768 max-gpus=4")


def test_a_missing_kernel_is_named_at_once():
    options = f"library={EXAMPLES / 'libraries/in-house.toml'} max-gpus=1"
    assert "**It will not start today** (`moe.experts_up`" in first_screen(show(EXAMPLES / "qwen3-30b-a3b", options))


def test_rows_beyond_the_measured_error_are_marked():
    rows = [line for line in show(LLAMA, "concurrency=8 max-gpus=16").splitlines() if line.startswith("|")]
    assert ["`tp=16 " in row for row in rows] == ["†" in row for row in rows] and "†" in rows[-1]


def test_a_provisional_report_claims_nothing():
    model = checkpoint(TINY | {"mystery": 3})
    assert_provisional(show(model, "max-gpus=2"))
    assert {point["verdict"] for point in serve(model, "max-gpus=2")["points"]} == {"unknown"}


def test_the_plot_has_slow_points_right_and_productive_ones_high():
    options = "concurrency=1,16,128 max-gpus=2"
    points = serve(LLAMA, options)["points"]
    plot = show(LLAMA, options, "html").split("</svg>")[0]
    markers = re.findall(r'<title>tp=.*?</title>\s*<circle[^>]* cx="([\d.]+)" cy="([\d.]+)"', plot, re.DOTALL)
    assert len(markers) == len(points) == 6

    def rank(values):
        return sorted(range(6), key=list(values).__getitem__)

    assert rank(float(x) for x, _ in markers) == rank(point["tpot_ms"] for point in points)
    assert rank(-float(y) for _, y in markers) == rank(point["tokens_per_second_per_gpu"] for point in points)
