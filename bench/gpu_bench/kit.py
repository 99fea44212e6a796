"""Compiles all that the GPU machine needs into one folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from .driver import BenchError
from .probes import PROBES
from .workloads import Workload, list_checks, list_timings

SCHEMA = "rlx.kit/1"
PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parents[1]


def call(names: list[str], *arguments: object, text: str = "") -> str:
    path = os.pathsep.join([os.environ.get("PATH", ""), str(ROOT / "build/bin")])
    if not (tool := next(filter(None, (shutil.which(name, path=path) for name in names)), None)):
        raise BenchError(f"a kit is prepared with {names[0]}, which is not on the PATH; see docs/guides/tuning.md")
    done = subprocess.run([tool, *map(str, arguments)], input=text, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(done.stderr.strip())
    return done.stdout


def compile_bundle(source: object, folder: Path, options: str, text: str = "") -> None:
    call(["rlx-opt"], source, "-o", os.devnull, f'--rlx-compile=output="{folder}" keep-ir=true {options}', text=text)


def compile_all(workloads: list[Workload], folder: Path, device: str) -> list[dict[str, object]]:
    for own in workloads:
        compile_bundle("-", folder / own.name, f'device="{device}" {own.options}', own.function)
    return [{"name": own.name, "kind": own.kind, **own.settings} for own in workloads]


def compile_probes(folder: Path, arch: str) -> None:
    folder.mkdir(exist_ok=True)
    for probe in PROBES:
        (folder / f"{probe.name}.ll").write_text(probe.module())
        (folder / f"{probe.name}.ptx").write_text(call(["llc-22", "llc"], f"-mcpu={arch}", text=probe.module()))


def prepare(
    folder: Path, device: str, timings: list[Workload] | None = None, model: Path = ROOT / "examples/llama-3.1-8b"
) -> None:
    run = f'device="{device}" modes=decode rows=1'
    venn = f"--venn-report=output=- format=json library=vllm-cuda cost=bound {run}"
    [step] = json.loads(call(["rlx-opt"], model, "-o", os.devnull, venn))["runs"]
    (folder / "kit.json").unlink(missing_ok=True)
    compile_bundle(model, folder / "timings/step", run)
    arch = json.loads((folder / "timings/step/bundle.json").read_text())["arch"]
    if not arch.startswith("sm_"):
        raise BenchError(f"{device} is not an NVIDIA GPU")
    compile_probes(folder / "probes", arch)
    contents = {
        "schema": SCHEMA,
        "device": Path(device).stem,
        "arch": arch,
        "checks": compile_all(list_checks(), folder / "checks", device),
        "timings": compile_all(timings or list_timings(), folder / "timings", device),
        "step": {"model": model.name, "bound_us": step["total_us"]},
    }
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    shutil.copy(PACKAGE.parent / "gpu", folder)
    (folder / "kit.json").write_text(json.dumps(contents, indent=2) + "\n")
