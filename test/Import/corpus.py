# REQUIRES: shared-data
# RUN: %python %s
"""Real configs give the parameter counts and cache sizes that transformers gives."""

import csv
import json
import math
import re

from harness import SHARED, run, venn

TYPES = {"llama", "mistral", "qwen2", "qwen3", "mixtral", "qwen3_moe"}

checked = 0
for row in csv.DictReader((SHARED / "configs/expected.tsv").read_text().splitlines(), delimiter="\t"):
    folder = SHARED / "configs" / row["folder"]
    config = json.loads((folder / "config.json").read_text())
    method = config.get("quantization_config", {"quant_method": "fp8"}).get("quant_method")
    done = run(folder)
    if config.get("model_type") not in TYPES or method != "fp8" or (folder / "hf_quant_config.json").exists():
        assert done.returncode == 1 and done.stderr.count("error:") == 1, folder
        continue
    shapes = re.findall(r'rlx\.param ".*!rlx\.weight<([\dx]+),', done.stdout)
    assert sum(math.prod(map(int, shape.split("x"))) for shape in shapes) == int(row["parameters"]), folder
    caches = re.findall(r"rlx\.cache_write .*heads = (\d+), dim = (\d+)", done.stdout)
    assert sum(4 * int(heads) * int(dim) for heads, dim in caches) == int(row["kv_bytes_per_token_16bit"]), folder
    report = venn(folder)
    assert all(step["share_by_outcome"]["unknown"] == 0 for step in report["runs"]), folder
    assert not any("not read" in text for text in report["target"]["assumptions"]), report["target"]
    checked += 1
assert checked >= 17, checked
