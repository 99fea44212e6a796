# REQUIRES: ptxas
# RUN: %pytest %s
"""NVIDIA's assembler takes every kernel, spills nothing, and warns of nothing."""

import re
import sys

import pytest
from harness import EXAMPLES, ROOT
from mixers import conv, gated_delta, index_select, mla, ssm
from products import NVIDIA, QUANTIZED, TILES, compile_bundle, linear, matmul

sys.path.insert(0, str(ROOT / "bench"))
from gpu_bench import kit
from sass.assembler import run_ptxas

COMMON = {"gemv": (linear(1, 4096, 1024), ""), "gemm": (linear(4096, 4096, 4096, result="bf16"), "")}
ALL = {
    **{f"{weight} {rows} rows": (linear(rows, 4096, 4096, weight), "") for weight in QUANTIZED for rows in (8, 4096)},
    "f16": (linear(16, 4096, 4096, "f16", "f16"), ""),
    "ragged": (linear(3000, 1001, 3000), ""),
    "thin matmul": (matmul(8, 4096, 4096, "f16"), ""),
    "square matmul": (matmul(4096, 4096, 4096, "bf16"), ""),
    "fp8 activations": (linear(4096, 4096, 4096, "fp8<tensor>", "fp8<token>"), ""),
    **{tile: (matmul(1000, 1001, 1000), f"variant=matmul_tiled:{tile}") for tile in TILES},
    "wmma": (matmul(512, 512, 512), "variant=matmul_wmma"),
    **{
        f"{model} {options}": (EXAMPLES / model, options)
        for model in ("llama-3.1-8b", "qwen3-235b-a22b-fp8")
        for options in ("rows=1", "rows=16 kv-dtype=fp8", "modes=prefill", "max-rows=512")
    },
}
# Target/machine-code.py assembles these for sm_90.
HOPPER = [name for name in ALL if name not in ("llama-3.1-8b rows=1", "llama-3.1-8b modes=prefill")]
CASES = [(arch, name) for arch in NVIDIA for name in [*COMMON, *(HOPPER if arch == "sm_90" else list(ALL)[5::8])]]

# One of each way to decode.
DECODED = {
    f"{weight} {rows} rows": (linear(rows, 14336, 4096, weight), "")
    for weight in ("q5_0", "q4_k", "q6_k", "iq4_xs", "int3<group = 64>", "nf4<group = 64>")
    for rows in (1, 8, 4096)
}
# The layers of Nemotron-H, Mamba, Qwen3-Next, Kimi-Linear and DeepSeek-V3.2.
LAYERS = {
    "conv": conv(8192, 4, "bf16"),
    "mamba2": ssm(128, 64, 128, 8, "bf16"),
    "mamba": ssm(5120, 1, 16, 1, "bf16", by_column=True),
    "gated delta": gated_delta(32, 16, 128, 128, "bf16"),
    "kimi": gated_delta(32, 32, 128, 128, "bf16", by_channel=True),
    "mla": mla(16, 512, 64, 128, 128),
    "sparse mla": mla(128, 512, 64, 128, 128, kv="fp8", weight="fp8<block = 128x128>", chosen=2048),
    "indexer": index_select(64, 128, 2048, "bf16", "fp8"),
}
MIXERS = {f"{name} {run}": (own, run) for name, own in LAYERS.items() for run in ("rows=64", "modes=prefill")}
CASES += [("sm_90", name) for name in DECODED | MIXERS]


@pytest.mark.parametrize("arch, name", CASES)
def test_kernels_assemble_without_spills(arch, name):
    folder, bundle = compile_bundle(arch, *(COMMON | ALL | DECODED | MIXERS)[name])
    assert bundle["kernels"]
    for kernel in bundle["kernels"]:
        ptx = (folder / kernel["file"]).read_text()
        # Dynamic shared memory is the only symbol without a definition.
        assert not re.search(r"\.extern (?!\.shared)", ptx)
        # Only wgmma ties a kernel to one chip, and only it has no intrinsic in LLVM.
        assert f".target {arch}{'a' * ('wgmma.' in ptx)}\n" in ptx
        # LLVM itself writes "exit" for code that cannot be reached.
        inlined = re.findall(r"begin inline asm\s+([^/\s].*)", ptx)
        assert all(own.startswith(("wgmma.mma_async", "exit;")) for own in inlined)
        [code] = run_ptxas(ptx)
        assert (code.spill_bytes, code.notes) == (0, []), kernel


def test_probes_of_the_gpu_kit_assemble(tmp_path):
    kit.compile_probes(tmp_path, "sm_90")
    assert {tuple(run_ptxas(path.read_text())[0].notes) for path in tmp_path.glob("*.ptx")} == {()}
