# RUN: %pytest %s
"""Each way to save a trace reads like the clean file, or is refused with the cause."""

import csv
import gzip
import io
import json

import pytest
from harness import saved
from tracing import kernel, kineto, profile, refused

KERNELS = [('add<float, 4>("a\\")', 1000000, 1234567), ("scale", 2500000, 2001), ("scale", 2501000, 999)]


def summarize(content):
    found = profile(saved(content))
    names = {row["kernel"]: row["calls"] for row in found["unattributed"]}
    return found["kernel_ns"], names, found.get("elapsed_us"), found.get("overlap_us")


EXPECTED = (1237567, {KERNELS[0][0]: 1, "scale": 2}, 1502.001, 0.999)


def clean_json():
    events = [kernel(name, start / 1000, ns / 1000, stream) for stream, (name, start, ns) in enumerate(KERNELS)][::-1]
    events += [
        {"ph": "X", "cat": cat, "name": "]}", "ts": 0, "dur": 9} for cat in ["gpu_memcpy", "gpu_user_annotation"]
    ]
    events += [{"ph": "M", "name": "process_name", "pid": "host", "args": {"name": {"traceEvents": []}}}]
    return events, json.dumps({"before": [{"traceEvents": 1}], "traceEvents": events, "after": 1}, indent=1)


events, text = clean_json()
packed = gzip.compress(text.encode())


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(text, id="clean"),
        pytest.param(json.dumps(events, sort_keys=True, separators=",:"), id="bare-list"),
        pytest.param("\ufeff" + text.replace("\n", "\r\n"), id="bom-and-crlf"),
        pytest.param(text.encode("utf-16"), id="utf-16"),
        pytest.param(gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()), id="two-gzip-members"),
        pytest.param(
            text.replace("1234.567", "1.234567E+3").replace('"kernel"', '"Kernel"'), id="exponent-and-capital"
        ),
        pytest.param(text.replace("1234.567", "1234.5665").replace("2.001", "2001.4e-3"), id="rounding"),
        # More digits than a double holds.
        pytest.param(
            text.replace('"ts": 1000.0', '"ts": 1700000000001000.001')
            .replace('"ts": 25', '"ts": 17000000000025')
            .replace("2500.0,", "2500.001,")
            .replace("2501.0,", "2501.001,"),
            id="long-timestamps",
        ),
    ],
)
def test_a_form_of_json_reads_like_the_clean_file(form):
    assert summarize(form) == EXPECTED


def test_events_may_lie_across_the_pieces_in_which_a_file_is_read():
    # One is longer than a piece.
    many = [kernel("k" + '\\"' * (i % 50), i, 0.001) for i in range(20000)] + [kernel("long" * 200000, 0, 1)]
    assert profile(kineto(many))["kernel_ns"] == 21000


@pytest.mark.parametrize("cut", range(1, len(text), 41))
def test_json_that_is_cut_anywhere_is_refused(cut):
    assert "truncated" in refused(saved(text[:cut]))


@pytest.mark.parametrize("start, filler", [(b'{"traceEvents": [', b" "), (b"", b"\0")], ids=["spaces", "zeros"])
def test_gzip_that_expands_too_far_is_refused(start, filler):
    assert "500 times" in refused(saved(gzip.compress(start + filler * (64 << 20))))


@pytest.mark.parametrize(
    "content, cause",
    [
        pytest.param(packed[:-20], "truncated", id="gzip-cut-in-data"),
        pytest.param(packed[:-4], "truncated", id="gzip-cut-in-trailer"),
        pytest.param(packed[:-8] + bytes(8), "incorrect data check", id="gzip-checksum"),
        pytest.param(
            '{"traceEvents": [\n\n  ' + "[" * 100000,
            "line 3, column 3: expected a value, nested at most 64",
            id="deep-nesting",
        ),
        pytest.param(text.replace("1234.567", "-1"), "dur must be microseconds", id="negative-duration"),
        pytest.param(text.replace("1234.567", "1e99"), "not '1e99'", id="huge-duration"),
        pytest.param(text.replace('"ph": "X",', '"ph": "X"', 1), "cannot read this event", id="no-comma"),
        pytest.param(text + text, "give one trace", id="two-traces"),
        pytest.param('{"model_type": "llama"}', "no traceEvents", id="config"),
        pytest.param('{"traceEvents": []}', "no kernels", id="no-events"),
        pytest.param("", "empty", id="empty"),
        pytest.param("version https://git-lfs.github.com/spec/v1\n", "Git LFS", id="git-lfs"),
        pytest.param(b"SQLite format 3\0", "nsys stats", id="sqlite"),
        pytest.param("a,b\n1,2\n", "expected PyTorch profiler JSON", id="other-csv"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(content, cause):
    assert cause in refused(saved(content))


FRAME = b'{"ph": "X", "cat": "%s", "name": "%s", "pid": 1, "tid": 1,\n "ts": 5, "dur": 1, "args": {"Python id": 1}}'
GOOD = json.dumps(kernel("k", 120, 10)).encode()


def listed(*items):
    return saved(b'{"traceEvents": [\n' + b",\n".join(items) + b"\n]}")


@pytest.mark.parametrize("category", [b"python_function", b"user_annotation", b"cpu_op"])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(b'{"rows": "one", "kind": "bf16"}(12): run', id="quotes"),
        pytest.param(b"pkg/config.py(0): \x01\xff\xfe", id="bytes"),
        pytest.param(b'say"(1): run', id="one-quote"),
        pytest.param(b'a"}(1): run', id="quote-and-brace"),
        pytest.param(b'a"' + 100 * b"[", id="quote-and-brackets"),
        pytest.param(b"C:\\Users\\x.py(1): run", id="windows-path"),
        pytest.param(b"folder\\", id="last-backslash"),
        pytest.param(b"two\nlines", id="newline"),
    ],
)
def test_a_broken_event_of_the_host_is_skipped_and_counted(name, category):
    broken = FRAME % (category, name)
    found = profile(listed(broken, GOOD, broken, broken, GOOD, FRAME % (category, b"whole"), GOOD, broken))
    assert (found["kernels"], found["kernel_ns"]) == (3, 30000)
    assert "not valid JSON in 4 of the host's events" in found["warnings"][0]


def test_broken_frames_may_lie_across_the_pieces_in_which_a_file_is_read():
    found = profile(listed(*5000 * [FRAME % (b"python_function", b'a"b'), GOOD]))
    assert found["kernels"] == 5000 and "in 5000 of" in found["warnings"][0]


def test_a_long_frame_is_not_broken():
    found = profile(listed(FRAME % (b"python_function", 9000 * b"a"), GOOD))
    assert not any("JSON" in warning for warning in found["warnings"])


@pytest.mark.parametrize(
    "broken",
    [
        pytest.param(FRAME % (b"kernel", b"\xff"), id="kernel"),
        pytest.param(b'{"ph": "X", "cat": "python_function", "name": "a"b"}', id="frame-without-pid"),
    ],
)
@pytest.mark.parametrize(
    "after", [FRAME % (b"kernel", b"k"), b'{"cat": "kernel", "name": "k", "pid": 0, "ts": 1, "dur": 1, "ph": "X"}']
)
def test_a_kernel_is_never_skipped(broken, after):
    assert "error: line" in refused(listed(broken, after, GOOD))


def test_an_absent_file_is_refused():
    assert "No such file" in refused("absent.json")


def table(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(rows)
    return out.getvalue()


def nsys(spell=str, unit="ns", separator=","):
    rows = [[f"Start ({unit})", f"Duration ({unit})", "GrdX", "Bytes (MB)", "Device", "Strm", "Name"]]
    rows += [[spell(5), spell(77), "", "0.1", "NVIDIA H100 80GB HBM3 (0)", 7, "[CUDA memcpy Host-to-Device]"]]
    rows += [[spell(at), spell(ns), 1, "", "NVIDIA H100 80GB HBM3 (0)", 7, name] for name, at, ns in KERNELS]
    return table(rows, separator)


SUMMARY = table(
    [
        ["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Min (ns)", "Max (ns)", "Name"],
        [99.8, 1234567, 1, 1234567.0, 1234567, 1234567, KERNELS[0][0]],
        [0.2, 3000, 2, 1500.0, 999, 2001, "scale"],
    ]
)
PROCESSING = "Processing [x.sqlite] with [/opt/nsys/reports/report.py]...\n"
GERMAN = str.maketrans(",.", ".,")
BASE = 2**53 + 1
rocprof = [["Kind", "Agent_Id", "Queue_Id", "Stream_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp"]]
rocprof += [["KERNEL_DISPATCH", "Agent 2", 1, 0, name, BASE + at, BASE + at + ns] for name, at, ns in KERNELS]


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(nsys(), id="nsys"),
        pytest.param(table(rocprof) + "\n", id="rocprof"),
        pytest.param(gzip.compress(nsys().encode()), id="gzip"),
        pytest.param("\ufeff" + nsys().replace("\n", "\r\n"), id="bom-and-crlf"),
        pytest.param(
            f"Generating SQLite file x.sqlite\n{PROCESSING}{nsys()}\n{PROCESSING}{SUMMARY}\n",
            id="log-then-trace-then-summary",
        ),
        pytest.param(f"[12:00] profiling\n{SUMMARY}\n{nsys()}", id="summary-then-trace"),
        pytest.param(nsys(separator="\t"), id="tabs"),
        pytest.param(nsys(lambda ns: f"{ns:,}"), id="commas-group-digits"),
        pytest.param(nsys(lambda ns: f"{ns:,}".replace(",", "\u202f")), id="spaces-group-digits"),
        pytest.param(nsys(lambda ns: f"{ns:,}".translate(GERMAN), separator=";"), id="dots-group-digits"),
        pytest.param(nsys(lambda ns: f"{ns / 1e3:,.3f}", "μs"), id="microseconds"),
        pytest.param(
            nsys(lambda ns: f"{ns / 1e6:.6f}".translate(GERMAN), "ms", ";"), id="milliseconds-with-decimal-comma"
        ),
        pytest.param(nsys(lambda ns: f"{ns / 1e9:.9f}", "sec"), id="seconds"),
    ],
)
def test_a_form_of_csv_reads_like_the_clean_file(form):
    assert summarize(form) == EXPECTED


def test_a_summary_has_totals_but_no_timeline():
    assert summarize(SUMMARY) == (*EXPECTED[:2], None, None)


def test_csv_that_is_cut_in_its_last_cell_gets_a_warning():
    assert "may be truncated" in profile(saved(nsys()[:-3]))["warnings"][0]


@pytest.mark.parametrize(
    "content, cause",
    [
        pytest.param(nsys()[:-20], ":5:1: error: the trace is truncated", id="truncated"),
        pytest.param(nsys(unit="ticks"), "the unit of 'Start (ticks)'", id="unknown-unit"),
        pytest.param(
            nsys(lambda ns: "1,234", "us", ";"), "decimal mark or a thousands separator", id="ambiguous-comma"
        ),
        pytest.param(
            nsys().replace("1234567", "1.23E+06"),
            ":3:9: error: Duration (ns) must be a number",
            id="rounded-by-a-spreadsheet",
        ),
        pytest.param(nsys().replace("1234567", "1,234,567"), "this row 9", id="unquoted-commas"),
        pytest.param(nsys().replace(",", "  "), "--format csv", id="columns-of-spaces"),
        pytest.param(table([rocprof[0], [*rocprof[1][:5], 9, 8]]), "ends before it starts", id="negative-duration"),
        pytest.param(table(rocprof[:1]), "no kernels", id="header-alone"),
    ],
)
def test_bad_csv_is_refused_with_the_cause(content, cause):
    assert cause in refused(saved(content))


def test_a_quoted_comma_that_may_be_a_decimal_mark_is_refused():
    text = 'Time (%),Total Time (us),Instances,Min (us),Max (us),Name\n"100,0","12,345",1,"12,345","12,345",k\n'
    assert "cannot tell whether '12,345'" in refused(saved(text, "sum.csv"))
