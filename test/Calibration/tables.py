# RUN: %pytest %s
"""A table reads like the clean one, or the error names the place and the cause."""

import pytest
from calibrating import EXPERTS, GEMM, calibrate, fault, output, table
from cases import named
from harness import saved

ROWS = [("bf16", m, n, 4096, 4 + n / 256 + m * n / 65536) for m in [1, 64, 2048, 65536] for n in [1024, 2048, 4096]]
HEADER = [*GEMM.split(","), "latency_us"]


def spell(header=HEADER, separator=",", end="\n", size=str, time=repr):
    rows = [header, *([dtype, size(m), size(n), size(k), time(us)] for dtype, m, n, k, us in ROWS)]
    return "".join(separator.join(row) + end for row in rows)


def fit(text):
    return "fit", "--device=h100-sxm", saved(text, "t.csv")


@pytest.fixture(scope="module")
def clean():
    return output(*fit(spell()))


@pytest.mark.parametrize(
    "text",
    named(
        {
            "title-and-blank-rows": "Timed on Monday\n\n" + spell() + "\n,,,,\n",
            "bom-and-crlf": "\ufeff" + spell(end="\r\n"),
            "semicolons": spell(separator=";"),
            "tabs-and-grouped-digits": spell(separator="\t", size=lambda size: f"{size:,}", time=lambda us: f"{us:,}"),
            "decimal-comma": spell(separator=";", time=lambda us: repr(us).replace(".", ",")),
            "quoted-grouped-digits": spell(size=lambda size: f'"{size:,}"'),
            "sizes-with-a-point": spell(size=lambda size: f"{size}.0"),
            "upper-case-header": spell([name.upper() for name in HEADER]),
            "nanoseconds": spell([*HEADER[:4], "latency_ns"], time=lambda us: repr(us * 1000)),
            "utf-16": spell().encode("utf-16"),
        }
    ),
)
def test_saved_form_reads_like_the_clean_table(clean, text):
    assert output(*fit(text)) == clean


@pytest.mark.parametrize(
    "text, words",
    named(
        {
            "ambiguous-comma": (spell(separator=";", time=lambda us: "1,234"), "this comma could be one"),
            "grouping-point": (
                spell(separator=";", size=lambda size: f"{size:,}".replace(",", ".")),
                "n: expected a whole number without",
            ),
            "milliseconds": (
                spell(time=lambda us: repr(us / 1000)),
                "latency_us: expected a time near the roofline bound on h100-sxm",
            ),
            "nanoseconds": (spell(time=lambda us: repr(us * 1000)), "is latency_us in another unit?"),
            "nan": (spell(time=lambda us: "nan"), "expected a number, not 'nan'"),
            "no-unit": (spell([*HEADER[:4], "latency"]), "a fit needs a column latency_us or"),
            "unknown-dtype": (spell().replace("bf16", "fp6", 1), "t.csv:2:1: dtype: expected one of bf16, fp8,"),
            "zero-size": (spell().replace(",64,", ",0,", 1), "t.csv:5:6: m: expected a whole number from 1"),
            "unknown-header": (
                spell().replace("dtype", "type"),
                "expected a header with the columns of one of: gemm (dtype, m, n, k);",
            ),
            "short-row": (spell().rsplit(",", 2)[0], "the header has 5 cells, but this row 3"),
            "too-few-rows": (spell().replace("bf16", "fp8", 1), "a fit needs 12 rows, but gemm in bf16 has 11"),
            "no-rows": (",".join(HEADER), "the table has no rows"),
        }
    ),
)
def test_faulty_table_is_refused(text, words):
    assert words in fault(*fit(text))


@pytest.fixture
def shapes():
    return saved('Shapes\nnote;K;n;m;dtype\n"a ""b"", c";64;64;1;bf16\n', "s.csv")


def test_predict_keeps_other_columns(shapes):
    header, row = output("predict", "--device=sm_90", shapes).splitlines()
    assert header == "note,K,n,m,dtype,predicted_us" and row.startswith('"a ""b"", c",64,64,1,bf16,')


def test_predict_does_not_overwrite_its_input(shapes):
    assert "overwrite" in fault("predict", "--device=b200", shapes, "-o", shapes)


def test_unknown_device_is_refused(shapes):
    assert "unknown device" in fault("predict", "--device=b20", shapes)


def test_top_k_above_the_experts_is_refused():
    assert "top_k: expected at most experts" in fault(
        "predict", "--device=b200", table(EXPERTS, [("bf16", 1, 64, 64, 9, 8, 1, 1, "balanced")])
    )


@pytest.mark.parametrize(
    "device, dtype, is_coarse", [("b200", "fp8", False), ("b200", "fp8_block", True), ("m4-max", "bf16", True)]
)
def test_predict_warns_where_it_has_no_fit(device, dtype, is_coarse):
    done = calibrate("predict", f"--device={device}", table(GEMM, [(dtype, 1, 64, 64)]))
    assert done.returncode == 0 and ("those times are coarse" in done.stderr) == is_coarse, done.stderr
