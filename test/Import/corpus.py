# REQUIRES: shared-data
# RUN: %python %s
"""Real configs give the parameter counts and cache sizes that transformers gives, and each has a Venn."""

import csv

from harness import SHARED, run, sizes, validate, venn

rows = list(csv.DictReader((SHARED / "configs/expected.tsv").read_text().splitlines(), delimiter="\t"))
assert len(rows) >= 69
for row in rows:
    folder = SHARED / "configs" / row["folder"]
    report = validate(sizes(folder, "kv-dtype=bf16"))
    assert report["parameters"] == int(row["parameters"]), folder
    assert report["kv_bytes_per_token"] == int(row["kv_bytes_per_token_16bit"]), folder
    # MiniMax declares draft heads for which there is no modelling code.
    assert not report["model"]["warnings"] or "MiniMax" in folder.name, report["model"]
    assert all(step["total_us"] > 0 for step in venn(folder)["runs"]), folder
    run(folder, "--verify-roundtrip", "-o", "/dev/null", check=True)
    text = run(folder, "--rlx-shard=tp=2").stdout
    assert run("--verify-roundtrip", "-o", "/dev/null", input=text).returncode == 0, folder
    assert "rlx.all_reduce" in text, folder
