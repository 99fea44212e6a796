# REQUIRES: shared-data
# RUN: %pytest %s
"""The same as held-out.py, for the tables of timings/more. Every group is left out once."""

import csv
import statistics

import pytest
from calibrating import output, predict, table
from harness import SHARED, saved

SPLITS = [("gated_delta", "v_heads"), ("latent_attention", "q_heads"), ("all_reduce", "ranks"), ("all_reduce", "bytes")]


@pytest.mark.parametrize("name, key", SPLITS)
@pytest.mark.parametrize("device", ["h100-sxm", "h200-sxm", "b200"])
def test_unseen_shape_groups_are_predicted(device, name, key):
    rows = list(csv.DictReader((SHARED / f"timings/more/{device}/{name}.csv").open()))
    header, groups = ",".join(rows[0]), sorted({int(row[key]) for row in rows})
    errors = []
    for left_out in (groups[fold::3] for fold in range(3)):
        kept = [row.values() for row in rows if int(row[key]) not in left_out]
        fitted = saved(output("fit", f"--device={device}", "--folds=0", table(header, kept)), "c.toml")
        tried = [row for row in rows if int(row[key]) in left_out]
        times = predict(device, header, [row.values() for row in tried], f"--calibration={fitted}")
        errors += [abs(time / float(row["latency_us"]) - 1) for row, time in zip(tried, times, strict=True)]
    median, p90 = statistics.median(errors), statistics.quantiles(errors, n=10)[-1]
    print(f"{device} {name} by {key}: {median:.1%}, {p90:.1%}")
    assert len(errors) == len(rows) and median <= 0.10 and p90 <= 0.30
