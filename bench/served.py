"""The measured runs of whole servers, and what the serve report says of them."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from measured import CONFIGS, TIMINGS, Row, read, summarize
from usage import rlx_opt

Point = dict[str, Any]

LIBRARIES = {"vllm": "vllm-cuda", "sglang": "sglang"}
FP8, BLOCKS, NVFP4 = "fp8/tensor:fp8/tensor", "fp8/block128x128:fp8/g128", "nvfp4/g16:nvfp4/g16"
DENSE, EXPERTS = ["attn.*", "ffn.*"], ["moe.experts_*"]
LATENT = ["attn.[qo]*", "attn.kv_a", "ffn.*", "moe.experts_*", "moe.shared_*"]
# By a config's owner and the run's weights, the formats that differ from the config's. The tables do not say which
# layers are quantized, so these are the sites that the same model's other checkpoints quantize.
PRECISION = {
    ("meta-llama", "fp8"): (DENSE, FP8),
    ("meta-llama", "nvfp4"): (DENSE, NVFP4),
    ("MiniMaxAI", "nvfp4"): (["attn.*", *EXPERTS], NVFP4),
    ("moonshotai", "nvfp4"): (LATENT, NVFP4),
    ("deepseek-ai", "nvfp4"): (LATENT, NVFP4),
    ("zai-org", "nvfp4"): (LATENT, NVFP4),
    ("nvidia", "bf16"): (EXPERTS, "bf16"),
    ("nvidia", "fp8_block"): (EXPERTS, BLOCKS),
}


def read_runs(engine: str) -> list[Row]:
    rows = [row | {"engine": "vllm", "dp": "1"} for row in read(TIMINGS / "serving.csv")]
    return [row for row in rows + read(TIMINGS / "serving-more.csv") if row["engine"] == engine]


def spell_options(row: Row) -> str:
    """All but the concurrency and the library."""
    keys = ["device", "tp", "ep", "dp", "input_tokens", "output_tokens"]
    words = [f"{key.replace('_', '-')}={row[key]}" for key in keys]
    if override := PRECISION.get((row["config"].split("--")[0], row["weights"])):
        words.append("precision=" + ",".join(f"{sites}:{override[1]}" for sites in override[0]))
    return " ".join(words)


def predict(build: Path, rows: Sequence[Row], library: Path | str) -> list[Point | None]:
    """None where RLX gives no time, since it finds that the run cannot be sharded or does not fit."""
    batches = defaultdict(set)
    for row in rows:
        batches[row["config"], spell_options(row)].add(row["batch"])
    points = {}
    for (config, options), sizes in batches.items():
        report = f"--rlx-serve-report=format=json output=- library='{library}' concurrency={','.join(sizes)} {options}"
        done = subprocess.run(rlx_opt(build, CONFIGS / config, report), capture_output=True, text=True)
        if done.returncode and "cannot shard" not in done.stderr:
            sys.exit(f"{config} {options}: {done.stderr}")
        for point in [] if done.returncode else json.loads(done.stdout)["points"]:
            points[config, options, str(point["concurrency"])] = point if point["fits"] else None
    return [points.get((row["config"], spell_options(row), row["batch"])) for row in rows]


def measure_error(rows: Sequence[Row], points: Sequence[Point | None], key: str) -> tuple[float, float]:
    """The median and the p90. A run without an estimate counts as wrong by 100%."""
    return summarize([point[key] / float(row[key]) if point else 0 for row, point in zip(rows, points, strict=True)])
