"""Show how a report grows with layers and ignore lists, and how soon a limit refuses. Usage: scaling.py BUILD_DIR"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from usage import Usage, rlx_opt, run

BASE = json.loads(Path("examples/deepseek-v3/config.json").read_text())


def measure(build: Path, text: str, status: int) -> Usage:
    """The fastest of a few runs."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(text)
        command = rlx_opt(build, folder, f"--venn-report=output={os.devnull}")
        return min(run(command, status, stderr=subprocess.DEVNULL) for _ in range(3))


def model(layers: int, entry: str = "", count: int = 0) -> str:
    ignored = [entry.format(layer=index % layers, index=index) for index in range(count)]
    quantization = BASE["quantization_config"] | {"ignore": ignored}
    return json.dumps(BASE | {"num_hidden_layers": layers, "quantization_config": quantization})


def main(build: Path) -> None:
    cases = {}
    for layers in (200, 2000):
        cases[f"{layers} layers"] = model(layers), 0
        cases[f"{layers} layers, a glob each"] = model(layers, "model.layers.{layer}.self_attn*", layers), 0
    for count in (1000, 10000):
        cases[f"61 layers, {count} names"] = model(61, "model.layers.{layer}.module{index}", count), 0
        cases[f"61 layers, {count} expressions"] = model(61, r"re:.*layers\.{layer}\.module{index}", count), 0
    cases["refused: 10^9 layers"] = model(10**9), 1
    cases["refused: 10^9 experts"] = json.dumps(BASE | {"n_routed_experts": 10**9}), 1
    cases["refused: nested 10^6 deep"] = '{"a":' * 10**6, 1
    cases["refused: 32 MiB"] = "{" + " " * 2**25 + "}", 1

    print(f"{'DeepSeek-V3, best of 3':40}{'ms':>8}{'MB':>6}")
    for name, (text, status) in cases.items():
        seconds, _, megabytes = measure(build, text, status)
        print(f"{name:40}{1e3 * seconds:8.0f}{megabytes:6.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
