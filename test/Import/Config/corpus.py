# REQUIRES: shared-data, slow
# RUN: %python %s
"""Real configs give the parameter counts and cache sizes that transformers gives, and each has a Venn."""

import csv
import json

from harness import SHARED, checkpoint, run, sizes, validate, venn

rows = list(csv.DictReader((SHARED / "configs/expected.tsv").read_text().splitlines(), delimiter="\t"))
assert len(rows) >= 69
for row in rows:
    folder = SHARED / "configs" / row["folder"]
    report = validate(sizes(folder, "kv-dtype=bf16"))
    assert report["parameters"] == int(row["parameters"]), folder
    assert report["kv_bytes_per_token"] == int(row["kv_bytes_per_token_16bit"]), folder
    assert not report["provisional"], report["open_questions"]
    # One checkpoint of MiniMax calls itself a Mixtral.
    assert not report["model"]["warnings"] or folder.name == "QuantTrio--MiniMax-M2-AWQ", report["model"]
    assert all(step["total_us"] > 0 for step in venn(folder)["runs"]), folder
    run(folder, "--verify-roundtrip", "-o", "/dev/null", check=True)
    text = run(folder, "--rlx-shard=tp=2").stdout
    assert run("--verify-roundtrip", "-o", "/dev/null", input=text).returncode == 0, folder
    assert "rlx.all_reduce" in text, folder

    # People cut a model down to try it. Keys of the blocks that it then lacks are no open questions.
    config = json.loads((folder / "config.json").read_text())
    text = config.get("text_config", config)
    if "num_hidden_layers" in text and not {"quantization_config", "quantization"} & {*config, *text}:
        layers = text["num_hidden_layers"]
        text |= {key: it[:1] for key, it in text.items() if isinstance(it, list | str) and len(it) == layers > 12}
        text |= {key: 1 for key in ("num_hidden_layers", "n_layer") if key in text} | {"num_kv_shared_layers": 0}
        assert not sizes(checkpoint(config))["provisional"], folder
