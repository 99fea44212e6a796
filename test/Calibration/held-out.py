# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""Shape groups that the fit never sees are predicted within the limits. This test makes its own split."""

import csv
import os
import statistics
import subprocess
import sys
import zlib

import pytest
from calibrating import output, predict, table
from harness import ROOT, SHARED, saved

HEADS = ["q_heads", "kv_heads", "head_dim"]
# The columns of a group, the least real sizes, the limits, and how many of five folds to try.
TABLES = {
    "gemm": (["n", "k"], {"n": 1024, "k": 1024}, (0.05, 0.15), 1),
    "decode_attention": (HEADS, {"q_heads": 8, "kv_len": 512}, (0.05, 0.15), 1),
    "prefill_attention": (HEADS, {"q_heads": 8, "seq_len": 512}, (0.05, 0.15), 1),
    "moe": (["hidden", "inter", "experts", "top_k"], {}, (0.10, 0.30), 5),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("device", ["a100-sxm", "h100-sxm", "h200-sxm", "b200"])
def test_unseen_shape_groups_are_predicted(device, name):
    key, least, (most_median, most_p90), folds = TABLES[name]
    rows = list(csv.DictReader((SHARED / f"timings/{device}/{name}.csv").open()))
    header = ",".join(rows[0])
    groups = sorted({tuple(row[c] for c in key) for row in rows}, key=lambda g: zlib.crc32(repr(g).encode()))
    errors = []
    for fold in range(min(folds, len(groups))):
        left_out = set(groups[fold::5])
        kept = [row.values() for row in rows if tuple(row[c] for c in key) not in left_out]
        fitted = saved(output("fit", f"--device={device}", "--folds=0", table(header, kept)), "c.toml")
        tried = [row for row in rows if tuple(row[c] for c in key) in left_out]
        tried = [row for row in tried if all(int(row[c]) >= size for c, size in least.items())]
        # A format that only the models left out have gets no fit, and `predict` warns that its times are coarse.
        formats = {cell for row in kept for cell in row}
        tried = [row for row in tried if row.get("dtype", "bf16") in formats]
        times = predict(device, header, [row.values() for row in tried], f"--calibration={fitted}")
        errors += [abs(time / float(row["latency_us"]) - 1) for row, time in zip(tried, times, strict=True)]
    median, p90 = statistics.median(errors), statistics.quantiles(errors, n=10)[-1]
    print(f"{device} {name}: {len(errors)} rows, {median:.1%}, {p90:.1%}")
    assert len(errors) > 200 and median <= most_median and p90 <= most_p90


def test_shipped_evidence_follows_from_the_tables():
    command = [sys.executable, ROOT / "utils/derive_evidence.py", "--check"]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "bench")}).returncode == 0
