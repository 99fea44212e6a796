"""Write calibrations from published whole-model figures. Usage: derive_coarse_calibrations.py BUILD_DIR

A step is linear in the time of a launch and in the inverses of the two efficiencies. A few reports give those
slopes for each figure, and a search then finds the constants that the device's figures determine.
"""

import math
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measured import CONFIGS, ROOT, TIMINGS, Row, decode, estimate_step_us, read, summarize

DEVICES = {
    "4090 24GB": "rtx-4090",
    "GB10": "gb10",
    "MI250X (one GCD)": "mi250x",
    "MI300X": "mi300x",
    "M1 Max 32-Core GPU 64GB": "m1-max",
    "M1 Max 32c": "m1-max",
    "M2 Max 38c": "m2-max",
    "M3 Max 40-Core GPU 64GB": "m3-max",
    "M3 Max 40c": "m3-max",
    "M4 Max 40c": "m4-max",
}
FP8 = "kv-dtype=fp8 precision=attn.*:fp8/tensor:fp8/tensor,ffn.*:fp8/tensor:fp8/tensor"
# The pairs of a model and its weights that a config and options describe exactly.
MODELS = {
    ("Llama-2-7B", "bf16"): ("meta-llama--Llama-2-7b-hf", ""),
    ("Llama-2-7B", "GGUF F16"): ("meta-llama--Llama-2-7b-hf", ""),
    ("Meta-Llama-3-8B", "GGUF F16"): ("meta-llama--Meta-Llama-3.1-8B", ""),
    ("Qwen3-Coder-30B-A3B-Instruct", "GGUF Q8_0, 30.25 GiB"): (
        "Qwen--Qwen3-30B-A3B",
        "precision=attn.*:int8/g32,moe.experts_*:int8/g32,head.*:int8/g32",
    ),
    ("amd/Llama-3.1-70B-Instruct-FP8-KV", "fp8"): ("meta-llama--Llama-3.1-70B-Instruct", FP8),
    ("amd/Llama-3.1-405B-Instruct-FP8-KV", "fp8"): ("meta-llama--Meta-Llama-3.1-405B", FP8),
}
LAUNCH, MEMORY, COMPUTE = range(3)
# Microseconds, and the inverses of the efficiencies.
START = [2.0, 1.25, 1.6]


@dataclass
class Figure:
    row: Row
    measured_us: float
    slopes: list[float]

    def ratio(self, constants: list[float]) -> float:
        return sum(slope * value for slope, value in zip(self.slopes, constants, strict=True)) / self.measured_us


def spell(device: str, source: str, constants: list[float]) -> str:
    return (
        f'schema = "rlx.calibration/1"\ndevice = "{device}"\nsource = "{source}"\n'
        f"launch_us = {constants[LAUNCH]:.3g}\nmemory_efficiency = {1 / constants[MEMORY]:.3g}\n"
        f"compute_efficiency = {1 / constants[COMPUTE]:.3g}\n"
    )


def describe_step(row: Row) -> tuple[str, float] | None:
    """The options of the step that a figure times, and its microseconds."""
    value, batch = float(row["value"]), int(row["batch"])
    prompt, generated, prior = (int(row[key] or 0) for key in ["prompt_tokens", "generated_tokens", "prior_context"])
    step = decode(batch, max(prior + prompt + generated // 2, 1))
    if row["metric"] == "decode_tok_s":
        return step, 1e6 / value
    if row["metric"] == "prefill_tok_s" and not prior:
        return f"modes=prefill prefill-rows={prompt}", 1e6 * prompt / value
    if row["metric"] == "total_latency_s" and batch * prompt <= 8 * generated:
        return step, 1e6 * value / generated
    return None


def read_figures(build: Path, trial: Path) -> dict[str, list[Figure]]:
    figures: dict[str, list[Figure]] = {}
    for row in read(TIMINGS / "end_to_end.tsv"):
        device, model = DEVICES.get(row["device"]), MODELS.get((row["model"], row["weights"]))
        if not device or not model or "OUTLIER" in row["conditions"] or not (step := describe_step(row)):
            continue
        options = f"device={device} tp={row['gpus']} calibration='{trial}' {step[0]} {model[1]}".strip()
        times = []
        for raised in [None, LAUNCH, MEMORY]:
            trial.write_text(spell(device, "", [value * (1 + (i == raised) / 4) for i, value in enumerate(START)]))
            times.append(estimate_step_us(build, CONFIGS / model[0], options))
        launches, memory = (4 * (time - times[0]) for time in times[1:])
        parts = [launches, memory, max(times[0] - launches - memory, 0)]
        # A prefill that mostly streams experts says little of the arithmetic.
        if row["metric"] == "prefill_tok_s" and parts[COMPUTE] < times[0] / 2:
            continue
        # The device file describes both dies.
        dies = 2 if "one GCD" in row["device"] else 1
        slopes = [part / START[i] * (1 if i == LAUNCH else dies) for i, part in enumerate(parts)]
        figures.setdefault(device, []).append(Figure(row, step[1], slopes))
    return figures


def find_determined(figures: list[Figure]) -> list[int]:
    """Launches show only in models of very different sizes, and arithmetic only in prefill."""
    sizes = [f.slopes[MEMORY] / f.slopes[LAUNCH] for f in figures if f.row["metric"] != "prefill_tok_s"]
    has_prefill = len(sizes) < len(figures)
    return [MEMORY] + [LAUNCH] * (max(sizes) > 3 * min(sizes)) + [COMPUTE] * has_prefill


def search(figures: list[Figure], start: list[float]) -> list[float]:
    """Least squares of the logarithms, one constant at a time."""
    best = start
    for step in [1.1, 1.01, 1.001]:
        for index in find_determined(figures) * 100:
            trials = [[max(v * by, 1) if i == index else v for i, v in enumerate(best)] for by in [1, step, 1 / step]]
            best = min(trials, key=lambda trial: sum(math.log(figure.ratio(trial)) ** 2 for figure in figures))
    return best


def find_usual(figures: dict[str, list[Figure]]) -> list[float]:
    """The median of each efficiency over the devices whose figures determine it."""
    found = [(find_determined(own), search(own, START)) for own in figures.values()]
    return [START[LAUNCH]] + [statistics.median(v[i] for known, v in found if i in known) for i in [MEMORY, COMPUTE]]


def main(build: Path, scratch: Path) -> None:
    figures = read_figures(build, scratch / "trial.toml")
    ratios = []
    for device, own in figures.items():
        others = find_usual({name: rest for name, rest in figures.items() if name != device})
        ratios += [figure.ratio(others) for figure in own]
    median, p90 = summarize(ratios)
    print(f"each of {len(ratios)} figures from the other devices' constants: median {median:.1%}, p90 {p90:.1%}")

    def write(device: str, source: str, constants: list[float], credits: list[str]) -> None:
        lines = ["Written by `./dev calibrate`. The error is that of each published figure of any device,"]
        lines += ["when it is estimated from the constants of the other devices.", *credits]
        (ROOT / f"data/calibrations/{device}.toml").write_text(
            "".join(f"# {line}\n" for line in lines)
            + spell(device, source, constants)
            + f"error.step = {{ median = {median:.3f}, p90 = {p90:.3f} }}\n"
        )

    usual = find_usual(figures)
    write("generic", f"the published whole-model figures of {len(figures)} other devices", usual, [])
    for device, own in figures.items():
        engines = " and ".join(sorted({figure.row["engine"].split()[0] for figure in own}))
        credits = sorted({f"Source: {figure.row['source']}" for figure in own})
        # The efficiencies of both dies are those of one.
        for name in [device, "mi250x-gcd"] if device == "mi250x" else [device]:
            write(name, f"published whole-model figures of {engines}", search(own, usual), credits)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
