# RUN: %pytest %s
"""Kernels ask for no newer a driver than they must, and a failed load names the one that they need."""

import re

import pytest
from harness import ROOT
from products import AMD, NVIDIA, compile_bundle, linear

# The release history in NVIDIA's PTX ISA manual.
OLDEST_DRIVERS = {"8.0": 525, "8.7": 570, "8.8": 575}


@pytest.mark.parametrize("arch", AMD)
def test_code_objects_are_version_5(arch):
    folder, bundle = compile_bundle(arch, linear(1, 64, 64))
    # EI_ABIVERSION is 3 for version 5 (ELFABIVERSION_AMDGPU_HSA_V5 in LLVM's ELF.h).
    assert (folder / bundle["kernels"][0]["file"]).read_bytes()[8] == 3


@pytest.mark.parametrize("arch", NVIDIA)
def test_the_manual_names_the_oldest_driver(arch):
    folder, bundle = compile_bundle(arch, linear(1, 64, 64))
    version = re.search(r"^\.version (\S+)", (folder / bundle["kernels"][0]["file"]).read_text(), re.MULTILINE)[1]
    page = (ROOT / "docs/reference/bundles.md").read_text()
    assert re.search(rf"`{arch}`.*\| PTX {version} \| NVIDIA driver {OLDEST_DRIVERS[version]} ", page)
