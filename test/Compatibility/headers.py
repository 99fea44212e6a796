# REQUIRES: slow
# RUN: %pytest %s
"""Every header of release 0.1 is still installed, with every name, and no header is installed by accident."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from frozen import FROZEN
from harness import ROOT

BUILD = Path(os.environ["RLX_BUILD"])
RELEASED = (FROZEN / "release-0.1/headers.txt").read_text().split()


@pytest.fixture(scope="module")
def include(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix, "--component", "Headers"], check=True)
    return prefix / "include"


def test_released_headers_are_installed(include):
    assert [header for header in RELEASED if not (include / header).exists()] == []


def test_released_names_are_declared(include):
    source = "".join(f'#include "{header}"\n' for header in RELEASED if header.endswith(".h"))
    llvm = subprocess.check_output(["llvm-config", "--includedir"], text=True).strip()
    command = [
        "clang++",
        "-std=c++20",
        "-fsyntax-only",
        "-Xclang",
        "-ast-list",
        f"-I{include}",
        f"-I{llvm}",
        "-xc++",
        "-",
    ]
    declared = subprocess.check_output(command, input=source, text=True).splitlines()
    assert set((FROZEN / "release-0.1/names.txt").read_text().split()) - set(declared) == set()


def test_include_holds_only_what_is_installed(include):
    sources = [path for path in (ROOT / "include").rglob("*") if path.suffix in {".h", ".td"}]
    assert [path for path in sources if not (include / path.relative_to(ROOT / "include")).exists()] == []


def test_the_manual_lists_the_api():
    api = re.search(r"set\(RLX_API_HEADERS(.*?)\)", (ROOT / "cmake/RlxHeaders.cmake").read_text(), re.DOTALL)[1]
    assert set(re.findall(r"`((?:Rlx/\w+|rlx-c)/\w+\.h)`", (ROOT / "docs/compatibility.md").read_text())) == set(
        api.split()
    )
