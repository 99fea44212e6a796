"""What the scripts on measured timings share."""

import csv
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from usage import rlx_opt

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("RLX_SHARED_DATA", ROOT.parent / "shared/data"))
CONFIGS, TIMINGS = SHARED / "configs", SHARED / "timings"
# The release of vLLM that each device's tables time.
MEASURED = {"a100-sxm": "0.14.0", "h100-sxm": "0.24.0", "h200-sxm": "0.24.0", "b200": "0.24.0", "l40s": "0.24.0"}
# The same for SGLang, whose tables are in a folder of that name.
SGLANG = dict.fromkeys(["h100-sxm", "h200-sxm", "b200"], "0.5.14")
# The device and the engine of each calibration that is fitted to tables.
FITTED = {device: (device, "vllm") for device in MEASURED} | {f"{name}-sglang": (name, "sglang") for name in SGLANG}

Row = dict[str, str]


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def fit(build: Path, name: str) -> subprocess.CompletedProcess[str]:
    """The calibration is its output, and the held-out errors are its log."""
    device, engine = FITTED[name]
    if engine == "sglang":
        folder, release, borrowed = TIMINGS / "sglang", f"SGLang {SGLANG[device]}", "vLLM's gated delta rule"
    else:
        folder, release, borrowed = TIMINGS, f"vLLM {MEASURED[device]}", "SGLang's MLA and sparse attention"
    source = f"the {release} tables of ai-dynamo/aiconfigurator@095f58a51c"
    source += f", with {borrowed}" if device in SGLANG else ""
    tables = sorted((folder / device).glob("*.csv")) + sorted((TIMINGS / "more" / device).glob("*.csv"))
    command = [str(build / "bin/rlx-calibrate"), "fit", f"--device={device}", f"--source={source}", *map(str, tables)]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def estimate_step_us(build: Path, model: Path, options: str) -> float:
    """The options describe one run."""
    report = f"--venn-report=format=json output=- {options}"
    done = subprocess.run(rlx_opt(build, model, report), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{model} {options}: {done.stderr}")
    [run] = json.loads(done.stdout)["runs"]
    return float(run["total_us"])


def decode(sequences: int, context: int) -> str:
    return f"modes={'decode' if sequences == 1 else 'multi_seq'} rows={sequences} context={context}"


def summarize(ratios: Sequence[float]) -> tuple[float, float]:
    """The median and the 90th percentile of the errors of estimates over measurements."""
    errors = [abs(ratio - 1) for ratio in ratios]
    return statistics.median(errors), statistics.quantiles(errors, n=10, method="inclusive")[-1]
