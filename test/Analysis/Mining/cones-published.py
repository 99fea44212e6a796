# REQUIRES: shared-data
# RUN: %pytest %s
"""The results of rlx-opscope's own miner, row for row."""

import csv

import pytest
from harness import SHARED, cones


@pytest.mark.parametrize("name, nodes", [("mlp6", 37), ("transformer6", 109), ("moe6", 109)])
def test_cones_equal_the_published_rows(name, nodes):
    report = cones(SHARED / f"graphs/{name}.txt", "top=0")
    with (SHARED / f"graphs/{name}.expected.tsv").open() as file:
        expected = list(csv.DictReader(file, next(file).lstrip("#").split(), delimiter="\t"))
    actual = [
        {key: str(row[key]) for key in ("score", "count", "depth", "tree")}
        | {"sites": ",".join(map(str, row["sites"]))}
        for row in report["patterns"]
    ]
    assert report["nodes"] == nodes and actual == expected
