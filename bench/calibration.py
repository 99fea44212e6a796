"""Fit each measured device, and print its errors on shapes left out. Usage: calibration.py BUILD_DIR"""

import sys
import tomllib
from pathlib import Path

from measured import FITTED, ROOT, TIMINGS, fit

# As median and p90. The L40S has none, since some of its rows ran from its L2 cache.
LIMITS = {
    "gemm": (0.05, 0.15),
    "decode_attention": (0.05, 0.15),
    "prefill_attention": (0.05, 0.15),
    "experts": (0.10, 0.30),
    "gated_delta": (0.10, 0.30),
    "latent_attention": (0.10, 0.30),
    "all_reduce": (0.10, 0.30),
}
# SGLang's tables of these have a third as many rows as vLLM's, and no limits.
SMALLER = {"gemm", "decode_attention", "prefill_attention", "experts"}


def main(build: Path) -> int:
    if not TIMINGS.is_dir():
        print(f"skipped the calibrations: there is no {TIMINGS}")
        return 0
    faults = []
    for device, (_, engine) in FITTED.items():
        done = fit(build, device)
        print(device, *done.stderr.splitlines(), sep="\n  ")
        fresh = tomllib.loads(done.stdout)
        for op, (median, p90) in LIMITS.items():
            is_timed = any(each["op"] == op for each in fresh["fit"])
            if not is_timed or (engine == "sglang" and op in SMALLER):
                continue
            error = fresh["error"][op]
            if device != "l40s" and (error["median"] > median or error["p90"] > p90):
                faults.append(f"MISSED: {op} on {device}")
        if tomllib.loads((ROOT / f"data/calibrations/{device}.toml").read_text())["fit"] != fresh["fit"]:
            faults.append(f"STALE: {device}.toml; run ./dev calibrate")
    for fault in faults:
        print(fault)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
