# RUN: %python %s
"""Each way to save a trace reads like the clean file, or is refused with the cause."""

import csv
import gzip
import io
import json

from harness import saved
from tracing import kernel, kineto, profile, refused

KERNELS = [('add<float, 4>("a\\")', 1000000, 1234567), ("scale", 2500000, 2001), ("scale", 2501000, 999)]


def summarize(content):
    found = profile(saved(content))
    names = {row["kernel"]: row["calls"] for row in found["unattributed"]}
    return found["kernel_ns"], names, found.get("elapsed_us"), found.get("overlap_us")


EXPECTED = (1237567, {KERNELS[0][0]: 1, "scale": 2}, 1502.001, 0.999)

# JSON
events = [kernel(name, start / 1000, ns / 1000, stream) for stream, (name, start, ns) in enumerate(KERNELS)][::-1]
events += [{"ph": "X", "cat": cat, "name": "]}", "ts": 0, "dur": 9} for cat in ["gpu_memcpy", "gpu_user_annotation"]]
events += [{"ph": "M", "name": "process_name", "pid": "host", "args": {"name": {"traceEvents": []}}}]
text = json.dumps({"before": [{"traceEvents": 1}], "traceEvents": events, "after": 1}, indent=1)
for form in [
    text,
    json.dumps(events, sort_keys=True, separators=",:"),
    "\ufeff" + text.replace("\n", "\r\n"),
    text.encode("utf-16"),
    gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    text.replace("1234.567", "1.234567E+3").replace('"kernel"', '"Kernel"'),
    text.replace("1234.567", "1234.5665").replace("2.001", "2001.4e-3"),
    # More digits than a double holds.
    text.replace('"ts": 1000.0', '"ts": 1700000000001000.001')
    .replace('"ts": 25', '"ts": 17000000000025')
    .replace("2500.0,", "2500.001,")
    .replace("2501.0,", "2501.001,"),
]:
    assert summarize(form) == EXPECTED, form

# Events lie across the pieces in which a file is read, and one is longer than a piece.
many = [kernel("k" + '\\"' * (i % 50), i, 0.001) for i in range(20000)] + [kernel("long" * 200000, 0, 1)]
assert profile(kineto(many))["kernel_ns"] == 21000

for cut in range(1, len(text), 41):
    assert "truncated" in refused(saved(text[:cut])), cut
packed = gzip.compress(text.encode())
for content, cause in [
    (packed[:-20], "truncated"),
    (packed[:-4], "truncated"),
    (packed[:-8] + bytes(8), "incorrect data check"),
    (gzip.compress(b'{"traceEvents": [' + b" " * (64 << 20)), "500 times"),
    (gzip.compress(bytes(64 << 20)), "500 times"),
    ('{"traceEvents": [\n\n  ' + "[" * 100000, "line 3, column 3: expected a value, nested at most 64"),
    (text.replace("1234.567", "-1"), "dur must be microseconds"),
    (text.replace("1234.567", "1e99"), "not '1e99'"),
    (text.replace('"ph": "X",', '"ph": "X"', 1), "cannot read this event"),
    (text + text, "give one trace"),
    ('{"model_type": "llama"}', "no traceEvents"),
    ('{"traceEvents": []}', "no kernels"),
    ("", "empty"),
    ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    (b"SQLite format 3\0", "nsys stats"),
    ("a,b\n1,2\n", "expected PyTorch profiler JSON"),
]:
    assert cause in refused(saved(content)), cause
assert "No such file" in refused("absent.json")


# CSV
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
for form in [
    nsys(),
    table(rocprof) + "\n",
    gzip.compress(nsys().encode()),
    "\ufeff" + nsys().replace("\n", "\r\n"),
    f"Generating SQLite file x.sqlite\n{PROCESSING}{nsys()}\n{PROCESSING}{SUMMARY}\n",
    f"[12:00] profiling\n{SUMMARY}\n{nsys()}",
    nsys(separator="\t"),
    nsys(lambda ns: f"{ns:,}"),
    nsys(lambda ns: f"{ns:,}".replace(",", "\u202f")),
    nsys(lambda ns: f"{ns:,}".translate(GERMAN), separator=";"),
    nsys(lambda ns: f"{ns / 1e3:,.3f}", "μs"),
    nsys(lambda ns: f"{ns / 1e6:.6f}".translate(GERMAN), "ms", ";"),
    nsys(lambda ns: f"{ns / 1e9:.9f}", "sec"),
]:
    assert summarize(form) == EXPECTED, form
assert summarize(SUMMARY) == (*EXPECTED[:2], None, None)
assert "may be truncated" in profile(saved(nsys()[:-3]))["warnings"][0]

for content, cause in [
    (nsys()[:-20], ":5:1: error: the trace is truncated"),
    (nsys(unit="ticks"), "the unit of 'Start (ticks)'"),
    (nsys(lambda ns: "1,234", "us", ";"), "decimal mark or a thousands separator"),
    (nsys().replace("1234567", "1.23E+06"), ":3:9: error: Duration (ns) must be a number"),
    (nsys().replace("1234567", "1,234,567"), "this row 9"),
    (nsys().replace(",", "  "), "--format csv"),
    (table([rocprof[0], [*rocprof[1][:5], 9, 8]]), "ends before it starts"),
    (table(rocprof[:1]), "no kernels"),
]:
    assert cause in refused(saved(content)), cause
