# REQUIRES: ptxas
# RUN: %python %s
"""NVIDIA's assembler takes every kernel, and spills nothing."""

import os
import re
import subprocess

from harness import EXAMPLES
from products import NVIDIA, QUANTIZED, TILES, compile_bundle, linear, matmul

COMMON = [(linear(1, 4096, 1024), ""), (linear(4096, 4096, 4096, result="bf16"), "")]
ALL = [(linear(rows, 4096, 4096, weight), "") for weight in QUANTIZED for rows in (8, 4096)]
ALL += [(linear(16, 4096, 4096, "f16", "f16"), ""), (linear(3000, 1001, 3000), ""), (matmul(8, 4096, 4096, "f16"), "")]
ALL += [(matmul(4096, 4096, 4096, "bf16"), ""), (linear(4096, 4096, 4096, "fp8<tensor>", "fp8<token>"), "")]
ALL += [(matmul(1000, 1001, 1000), f"variant=matmul_tiled:{tile}") for tile in TILES]
ALL += [(matmul(512, 512, 512), "variant=matmul_wmma")]

for model in ("llama-3.1-8b", "qwen3-235b-a22b-fp8"):
    ALL += [(EXAMPLES / model, options) for options in ("rows=1", "rows=16 kv-dtype=fp8", "modes=prefill")]

for arch in NVIDIA:
    for function, options in COMMON + (ALL if arch == "sm_90" else ALL[5::8]):
        folder, bundle = compile_bundle(arch, function, options)
        for kernel in bundle["kernels"]:
            path = folder / kernel["file"]
            assert not re.search(r"\.extern|inline asm", path.read_text()) and f".target {arch}\n" in path.read_text()
            done = subprocess.run(
                ["ptxas", "-v", f"-arch={arch}", path, "-o", os.devnull], capture_output=True, text=True
            )
            assert done.returncode == 0 and " 0 bytes spill stores, 0 bytes spill loads" in done.stderr, (
                options, kernel, done.stderr,
            )
