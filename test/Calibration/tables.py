# RUN: %python %s
"""A table reads like the clean one, or the error names the place and the cause."""

from calibrating import EXPERTS, GEMM, calibrate, fault, output, table
from harness import saved

ROWS = [("bf16", m, n, 4096, 4 + n / 256 + m * n / 65536) for m in [1, 64, 2048, 65536] for n in [1024, 2048, 4096]]
HEADER = [*GEMM.split(","), "latency_us"]


def spell(header=HEADER, separator=",", end="\n", size=str, time=repr):
    rows = [header, *([dtype, size(m), size(n), size(k), time(us)] for dtype, m, n, k, us in ROWS)]
    return "".join(separator.join(row) + end for row in rows)


def fit(text):
    return "fit", "--device=h100-sxm", saved(text, "t.csv")


CLEAN = output(*fit(spell()))
for text in [
    "Timed on Monday\n\n" + spell() + "\n,,,,\n",
    "\ufeff" + spell(end="\r\n"),
    spell(separator=";"),
    spell(separator="\t", size=lambda size: f"{size:,}", time=lambda us: f"{us:,}"),
    spell(size=lambda size: f'"{size:,}"'),
    spell(size=lambda size: f"{size}.0"),
    spell([name.upper() for name in HEADER]),
    spell([*HEADER[:4], "latency_ns"], time=lambda us: repr(us * 1000)),
    spell().encode("utf-16"),
]:
    assert output(*fit(text)) == CLEAN, text

for text, words in [
    (
        spell(separator=";", time=lambda us: repr(us).replace(".", ",")),
        "t.csv:2:18: latency_us: expected a number with",
    ),
    (spell(separator=";", time=lambda us: "1,234"), "this comma could be one"),
    (spell(separator=";", size=lambda size: f"{size:,}".replace(",", ".")), "n: expected a whole number without"),
    (spell(time=lambda us: repr(us / 1000)), "latency_us: expected a time near the bound on h100-sxm"),
    (spell(time=lambda us: repr(us * 1000)), "is latency_us in another unit?"),
    (spell(time=lambda us: "nan"), "expected a number, not 'nan'"),
    (spell([*HEADER[:4], "latency"]), "a fit needs a column latency_us or"),
    (spell().replace("bf16", "fp6", 1), "t.csv:2:1: dtype: expected one of bf16, fp8,"),
    (spell().replace(",64,", ",0,", 1), "t.csv:5:6: m: expected a whole number from 1"),
    (spell().replace("dtype", "type"), "expected a header with the columns of one of: gemm (dtype, m, n, k);"),
    (spell().rsplit(",", 2)[0], "the header has 5 cells, but this row 3"),
    (spell().replace("bf16", "fp8", 1), "a fit needs 12 rows, but gemm in bf16 has 11"),
    (",".join(HEADER), "the table has no rows"),
]:
    assert words in (message := fault(*fit(text))), message

shapes = saved('Shapes\nnote;K;n;m;dtype\n"a ""b"", c";64;64;1;bf16\n', "s.csv")
header, row = output("predict", "--device=sm_90", shapes).splitlines()
assert header == "note,K,n,m,dtype,predicted_us" and row.startswith('"a ""b"", c",64,64,1,bf16,'), row
assert "overwrite" in fault("predict", "--device=b200", shapes, "-o", shapes)
assert "unknown device" in fault("predict", "--device=b20", shapes)
assert "top_k: expected at most experts" in fault(
    "predict", "--device=b200", table(EXPERTS, [("bf16", 1, 64, 64, 9, 8, 1, 1, "balanced")])
)
for device, dtype, is_coarse in [("b200", "fp8", False), ("b200", "fp8_block", True), ("m4-max", "bf16", True)]:
    done = calibrate("predict", f"--device={device}", table(GEMM, [(dtype, 1, 64, 64)]))
    assert done.returncode == 0 and ("those times are coarse" in done.stderr) == is_coarse, done.stderr
