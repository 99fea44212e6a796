"""Compiles all that the GPU machine needs into one folder."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .checked_workloads import list_checks
from .contents import SCHEMA
from .driver import BenchError
from .jobs import Json
from .probes import PROBES
from .timed_workloads import list_timings
from .workloads import Workload

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parents[1]


def call(names: list[str], *arguments: object, text: str = "") -> str:
    path = os.pathsep.join([os.environ.get("PATH", ""), str(ROOT / "build/bin")])
    if not (tool := next(filter(None, (shutil.which(name, path=path) for name in names)), None)):
        page = "docs/guides/benchmarking-kernels.md"
        raise BenchError(f"a kit is prepared with {names[0]}, which is not on the PATH; see {page}")
    done = subprocess.run([tool, *map(str, arguments)], input=text, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(done.stderr.strip())
    return done.stdout


def read_bundle(folder: Path) -> Json:
    bundle: Json = json.loads((folder / "bundle.json").read_text())
    return bundle


def compile_bundle(folder: Path, options: str, workload: Workload) -> None:
    source, text = (workload.source, "") if isinstance(workload.source, Path) else ("-", workload.source)
    options = f'--rlx-compile=output="{folder / workload.name}" {options} {workload.options}'
    call(["rlx-opt"], source, "-o", os.devnull, options, text=text)


def describe(folder: Path, workload: Workload) -> Json:
    kernels = read_bundle(folder / workload.settings.get("bundle", workload.name))["kernels"]
    anchors = [own for own in kernels if own["variant"] and own["family"] != "finish"]
    # A family without variants may hang too. Row-wise kernels have little in common but their family's name.
    families = {own["family"] for own in anchors or kernels} - {"rows"}
    found = {"families": sorted(families), "variants": sorted({own["variant"] for own in anchors})}
    return {"name": workload.name, "kind": workload.kind, **workload.settings, **found}


def compile_all(workloads: Sequence[Workload], folder: Path, options: str) -> list[Json]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        distinct = [own for own in workloads if "bundle" not in own.settings]
        list(pool.map(partial(compile_bundle, folder, options), distinct))
    return [describe(folder, own) for own in workloads]


def compile_probes(folder: Path, arch: str) -> None:
    folder.mkdir(exist_ok=True)
    for probe in PROBES:
        path = folder / f"{probe.name}.ptx"
        path.unlink(missing_ok=True)
        if probe.runs_on(arch):
            path.write_text(call(["llc-22", "llc"], *probe.list_flags(arch), text=probe.module(is_emulated=False)))
            path.with_suffix(".ll").write_text(probe.module())


def prepare(
    folder: Path,
    device: str,
    checks: Sequence[Workload] = (),
    timings: Sequence[Workload] = (),
    keeps_ir: bool = False,
) -> None:
    """The IR of the kernels is only for a driver that emulates them."""
    options, [first, *others] = f'device="{device}" keep-ir={str(keeps_ir).lower()}', checks or list_checks()
    (folder / "kit.json").unlink(missing_ok=True)
    started = compile_all([first], folder / "checks", options)
    arch = read_bundle(folder / "checks" / first.name)["arch"]
    if not arch.startswith("sm_"):
        raise BenchError(f"{device} is not an NVIDIA GPU")
    compile_probes(folder / "probes", arch)
    contents = {
        "schema": SCHEMA,
        "device": Path(device).stem,
        "arch": arch,
        "checks": started + compile_all(others, folder / "checks", options),
        "timings": compile_all(timings or list_timings(ROOT / "examples/llama-3.1-8b"), folder / "timings", options),
    }
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    shutil.copy(PACKAGE.parent / "gpu", folder)
    (folder / "kit.json").write_text(json.dumps(contents, indent=2) + "\n")
