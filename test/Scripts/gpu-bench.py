# REQUIRES: oracle, slow
# Python cannot load a mock that needs the runtime of a sanitizer.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""bench/gpu, with PyTorch on the CPU and a driver that emulates. Only its CUDA graphs and events are left out."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, SCRATCH, TINY, checkpoint
from mock_cuda import drive, script

sys.path.insert(0, str(ROOT / "bench"))
from gpu_bench import kit, probes, workloads

ORACLE = ["env", "CUDA_VISIBLE_DEVICES=", os.environ["RLX_ORACLE"]]


def test_every_modelled_intrinsic_has_a_probe():
    modelled = set(
        re.findall(r'"(nvvm\.[\w.]+)"', (ROOT / "lib/Execution/Emulator/IntrinsicSemantics.cpp").read_text())
    )
    probed = set(re.findall(r"@llvm\.(nvvm\.[\w.]+)", "".join(probe.module() for probe in probes.PROBES)))
    assert modelled == probed


@pytest.fixture(scope="module")
def prepared():
    folder = Path(SCRATCH.name) / "a kit"
    kit.prepare(folder, "h100-sxm", workloads.list_timings(width=512, context=32), checkpoint(TINY))
    for bundle in folder.rglob("bundle.json"):
        script(bundle.parent, emulated=True)
    for ptx in folder.glob("probes/*.ptx"):
        if shutil.which("ptxas"):
            subprocess.run(["ptxas", "-arch=sm_90", ptx, "-o", ptx.with_suffix(".cubin")], check=True)
        own = {"name": "probe", "arguments": 2, "ir": str(ptx.with_suffix(".ll")), "shared": probes.SHARED_BYTES}
        ptx.write_text(f"// mock {json.dumps(own)}\n")
    return folder


def read_contents(folder):
    return json.loads((folder / "kit.json").read_text())


def run_kit(folder, **variables):
    # PyTorch comes first, since it may need a newer C++ library than the mock would load.
    program = f"import runpy, sys, torch; sys.path[0] = '{folder}'; runpy.run_path('{folder}/gpu')"
    return drive(*ORACLE, "-c", program, **variables)


def test_every_check_passes_and_nothing_is_timed_without_a_gpu(prepared):
    count = len(probes.PROBES) + len(read_contents(prepared)["checks"])
    done = run_kit(prepared)
    assert f"{count} of {count} passed" in done.stdout, (done.stdout, done.stderr)
    assert done.returncode == 1 and done.stdout.endswith("Nothing is timed, since PyTorch finds no GPU.\n")
    assert " us" not in done.stdout


# The aims, by a clock that runs each rival once and then says 8 us for the first and 6 for the second.
TIMED = """
import json, pathlib, sys
sys.path.insert(0, sys.argv[1])
from gpu_bench import driver, timings
gpu, kit = driver.Driver(), pathlib.Path(sys.path[0])
class Scripted:
    device, cache_bytes, get_stream = "cpu", 100000, lambda self: 0
    def time(self, *rivals):
        for jobs in rivals:
            jobs[-1]()
        gpu.synchronize()
        return [8, 6][: len(rivals)]
timings.run(json.loads((kit / "kit.json").read_text()), kit / "timings", gpu, Scripted())
"""


def test_timings_are_held_against_their_aims(prepared):
    contents = read_contents(prepared)
    done = drive(*ORACLE, "-c", TIMED, prepared, unified=1, name="NVIDIA H100")
    assert done.returncode == 0, done.stderr
    for words in [
        "copy: 400 GB/s",
        "75.0% of the speed of cuBLAS; the aim of 100% is MISSED",
        "75.0% of the speed of cuBLAS; the aim of 60% is met",
        "75.0% of the speed of PyTorch's attention; the aim of 100% is MISSED",
        f"{100 * 2 * (512 * 512 + 2 * 512) / 8 / 400e3:.1f}% of the bandwidth of a copy; the aim of 90% is MISSED",
        f"{100 * contents['step']['bound_us'] / 8:.1f}% of its bound on h100-sxm",
    ]:
        assert words in done.stdout, (words, done.stdout)


def test_wrong_intrinsic_and_wrong_kernel_are_found(prepared, tmp_path):
    folder, contents = shutil.copytree(prepared, tmp_path / "a kit"), read_contents(prepared)
    shuffle = folder / "probes/shuffle.ll"
    shuffle.write_text(shuffle.read_text().replace("i32 21", "i32 20"))
    # The script of the probe names its module by an absolute path.
    ptx = shuffle.with_suffix(".ptx")
    ptx.write_text(ptx.read_text().replace(str(prepared), str(folder)))
    script(folder / "checks/gemv_bf16")
    (folder / "kit.json").write_text(json.dumps(contents | {"checks": contents["checks"][:2]}))
    done = run_kit(folder)
    assert re.findall(r"(\w+) +WRONG", done.stdout) == ["shuffle", "gemv_bf16"] and done.returncode == 1, done.stdout


def test_failure_of_the_driver_is_one_line(prepared):
    done = run_kit(prepared, fail="cuInit")
    assert (done.returncode, done.stderr) == (1, "gpu: error: cuInit failed with CUDA_ERROR_UNKNOWN\n")
