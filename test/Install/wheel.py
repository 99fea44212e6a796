# To save building RLX again, its objects are copied from this build, which must have no sanitizers.
# REQUIRES: slow
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""The wheel, and `pip install` of a git URL, give the bytes of this build's tools."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from command import read_folder
from harness import EXAMPLES, ROOT, TINY, checkpoint, page, run

LLAMA = EXAMPLES / "llama-3.1-8b"
LAUNCHER = f"{sys.executable};-S;{Path(__file__).parent}/Inputs/reuse_objects.py;{os.environ['RLX_BUILD']}"
REUSE = f"--config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER={LAUNCHER}"
OUTSIDE = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
BUILDING = OUTSIDE | {"REUSE_ALL": "1"}


def call(*command, env=OUTSIDE):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, cwd="/")
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def install(folder, *arguments):
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    call("pip", "--python", folder / "venv/bin/python", "install", "--no-compile", *arguments, env=BUILDING)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def wheel():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(call(ROOT / "dev", "wheel", REUSE, env=BUILDING | {"RLX_WHEEL_FOLDER": folder}).strip())


@pytest.fixture(scope="module")
def installed(wheel):
    return install(wheel.parent, wheel)


@pytest.fixture(scope="module")
def package(installed):
    return Path(call(installed / "python", "-c", "import rlx; print(rlx.__path__[0])").strip())


def compare_bundles(programs, device, folder):
    model, options = checkpoint(TINY), f"device={device} rows=1"
    # An AMD kernel needs a linker, which must not be found on the PATH.
    call(programs / "rlx", "compile", model, "-o", folder / "ours", f"--device={device}", "--rows=1", env={"PATH": ""})
    assert run(model, "-o", os.devnull, f"--rlx-compile=output={folder}/built {options}").returncode == 0
    assert read_folder(folder / "ours") == read_folder(folder / "built")


def test_the_wheel_is_small_and_old(wheel):
    assert wheel.stat().st_size < 60e6
    assert re.search(r"py3-none-manylinux_2_2[78]_" if shutil.which("micromamba") else "py3-none-manylinux", wheel.name)


def test_it_needs_no_llvm_and_exports_none(package):
    needed = call("ldd", package / "lib/libRlxC.so", package / "bin/rlx-opt", package / "bin/rlx-tune")
    outside = {name for name, path in re.findall(r"(\S+)\.so\S* => (\S+)", needed) if "site-packages" not in path}
    # The C++ runtime is for simdjson.
    assert outside <= {"libc", "libdl", "libm", "libpthread", "librt", "libstdc++", "libgcc_s"}
    symbols = call(
        "llvm-nm", "--dynamic", "--defined-only", "--format=just-symbols", package / "lib/libRlxC.so"
    ).split()
    assert "rlxRunOnPath" in symbols and all(re.match("rlx[A-Z]", symbol) for symbol in symbols)


def test_reports_have_the_same_bytes(installed):
    assert call(installed / "rlx", "venn", LLAMA, "--format=html") == page(LLAMA, form="html")
    assert call(installed / "rlx-opt", LLAMA, "-o", os.devnull, "--venn-report=output=-") == page(LLAMA)


@pytest.mark.parametrize("device", ["h100", "mi300x", "m4-max"])
def test_kernels_have_the_same_bytes(installed, device, tmp_path):
    compare_bundles(installed, device, tmp_path)


@pytest.mark.parametrize("flag", ["--show-dialects", "--list-passes"])
def test_no_dialect_or_pass_is_left_out(installed, flag):
    assert call(installed / "rlx-opt", flag) == run(flag).stdout


def test_every_tool_comes_with_it(installed):
    for tool in ("calibrate", "emulate", "lsp-server", "opt", "run", "tune"):
        assert call(installed / f"rlx-{tool}", "--version") == run("--version").stdout


def test_the_cpu_and_the_emulator_run(installed):
    arguments = [checkpoint(TINY), "--rows=1", "--device=mi300x"]
    assert call(installed / "rlx-emulate", *arguments) == call("rlx-emulate", *arguments)


def test_a_c_program_builds_on_it(package, tmp_path):
    library = [f"-L{package}/lib", "-lRlxC", f"-Wl,-rpath,{package}/lib"]
    call(os.environ["RLX_CC"], f"-I{package}/include", EXAMPLES / "c-api/venn.c", *library, "-o", tmp_path / "venn")
    assert call(tmp_path / "venn", LLAMA) == page(LLAMA)


def test_a_git_url_installs(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in ("cmake", "data", "include", "lib", "python", "tools"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email="]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "RLX"]):
        call(*git, *command)
    programs = install(tmp_path, f"git+file://{source}", REUSE)
    shutil.rmtree(source)
    assert call(programs / "rlx", "venn", LLAMA) == page(LLAMA)
    for device in ("h100", "mi300x", "m4-max"):
        compare_bundles(programs, device, tmp_path / device)
