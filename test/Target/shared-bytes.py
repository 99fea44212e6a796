# REQUIRES: ptxas, slow
# RUN: %pytest %s
"""The allocations of a kernel's spec are what NVIDIA's assembler reports."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
from drawing import CASES, draw
from products import compile_bundle


@cache
def measure(model, options):
    """By kernel, the shared bytes in its spec, and those that the assembler reports or else the launch asks for."""
    folder, bundle = compile_bundle("sm_90", model, options)
    dynamic = {kernel["name"]: kernel.get("dynamic_shared_bytes", 0) for kernel in bundle["kernels"]}
    drawn, assembled = {}, {}
    for spec, _ in draw(model, f"device=sm_90 {options}"):
        command = ["ptxas", "-v", "-arch=sm_90a", folder / f"{spec['id']}.ptx", "-o", os.devnull]
        found = re.search(
            r"(\d+) bytes smem", subprocess.run(command, capture_output=True, text=True, check=True).stderr
        )
        drawn[spec["id"]] = sum(allocation["bytes"] for allocation in spec["allocations"])
        assembled[spec["id"]] = int(found[1]) if found else dynamic[spec["id"]]
    return drawn, assembled


@pytest.mark.parametrize(
    "model, options", CASES, ids=[f"{Path(model).name} {options}".strip() for model, options in CASES]
)
def test_allocations_sum_to_the_shared_memory(model, options):
    drawn, assembled = measure(model, options)
    assert drawn and drawn == assembled


def test_cases_have_many_sizes():
    assert len({size for case in CASES for size in measure(*case)[1].values()}) > 10
