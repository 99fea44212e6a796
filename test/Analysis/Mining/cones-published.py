# REQUIRES: shared-data
# RUN: %python %s
"""The results of rlx-opscope's own miner, row for row."""

import csv

from harness import SHARED, cones

for name, nodes in (("mlp6", 37), ("transformer6", 109), ("moe6", 109)):
    report = cones(SHARED / f"graphs/{name}.txt", "top=0")
    with (SHARED / f"graphs/{name}.expected.tsv").open() as file:
        expected = list(csv.DictReader(file, next(file).lstrip("#").split(), delimiter="\t"))
    actual = [
        {key: str(row[key]) for key in ("score", "count", "depth", "tree")}
        | {"sites": ",".join(map(str, row["sites"]))}
        for row in report["patterns"]
    ]
    assert report["nodes"] == nodes and actual == expected, name
