# REQUIRES: ptxas, slow
# RUN: %python %s
"""The allocations of a kernel's spec are what NVIDIA's assembler reports."""

import os
import re
import subprocess

from drawing import CASES, draw
from products import compile_bundle

sizes = set()
for model, options in CASES:
    folder, _ = compile_bundle("sm_90", model, options)
    for spec, _ in draw(model, f"device=sm_90 {options}"):
        command = ["ptxas", "-v", "-arch=sm_90", folder / f"{spec['id']}.ptx", "-o", os.devnull]
        found = re.search(
            r"(\d+) bytes smem", subprocess.run(command, capture_output=True, text=True, check=True).stderr
        )
        sizes.add(size := int(found[1]) if found else 0)
        assert sum(allocation["bytes"] for allocation in spec["allocations"]) == size, spec["id"]
assert len(sizes) > 10
