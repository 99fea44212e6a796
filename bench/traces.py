"""Time the profile report on a trace of 1 GB, and take its memory. Usage: traces.py BUILD_DIR"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from usage import Usage, rlx_opt, run

MODEL = Path(__file__).resolve().parent.parent / "examples/llama-3.1-8b"
SIZE = 10**9
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute_kernel__5x_cublas"
NORM = "void vllm::fused_add_rms_norm_kernel<c10::BFloat16, 8>(c10::BFloat16*, long, c10::BFloat16 const*, float, int)"
LAYER = [NORM, GEMM, "rotary_embedding_kernel", "reshape_and_cache_flash_kernel", "flash_fwd_splitkv_kernel", GEMM]
LAYER += [NORM, GEMM, "act_and_mul_kernel", GEMM]
STEP = ["indexSelectSmallIndex", *32 * LAYER, NORM, GEMM, "ArgMaxOps"]

# The host's events are those of an eager run. A replayed graph has none, and so the most kernels in a byte.
HOST = """  {"ph": "X", "cat": "cpu_op", "name": "aten::copy_", "pid": 251, "tid": 251, "ts": %(ts)d.125, "dur": 9.5,
    "args": {"External id": %(id)d, "Input type": ["c10::BFloat16", "c10::BFloat16"], "Input Dims": [[1, 64], [1, 64]]}
  },
  {"ph": "X", "cat": "python_function", "name": "torch/nn/modules/module.py(1755): _call_impl", "pid": 251, "tid": 251,
    "ts": %(ts)d.125, "dur": 20.25, "args": {"Python parent id": %(id)d, "Python id": %(id)d}
  },
  {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 251, "tid": 251, "ts": %(ts)d.25, "dur": 4.1,
    "args": {"External id": %(id)d, "cbid": 211, "correlation": %(id)d}
  },
  {"ph": "s", "id": %(id)d, "pid": 251, "tid": 251, "ts": %(ts)d.25, "cat": "ac2g", "name": "ac2g"},
"""
KERNEL = """  {"ph": "X", "cat": "kernel", "name": "%(name)s", "pid": 0, "tid": 7, "ts": %(ts)d.875, "dur": 400.125,
    "args": {"External id": %(id)d, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": %(id)d,
      "registers per thread": 168, "shared memory": 0, "grid": [132, 1, 1], "block": [384, 1, 1]}
  },
"""


def generate(template: str) -> Iterator[str]:
    yield '{"traceEvents": [\n'
    count = size = 0
    while size < SIZE:
        text = "".join(template % {"name": name, "id": i, "ts": 10**12 + 402 * i} for i, name in enumerate(STEP, count))
        count, size = count + len(STEP), size + len(text)
        yield text
    yield '  {"ph": "i", "name": "Record Window End"}\n]}\n'


def measure(build: Path, trace: Path) -> tuple[Usage, int]:
    """That of a whole process, and the kernels that it attributed."""
    output = trace.with_name("report.json")
    flag = f"--rlx-profile-report=trace={trace} output={output}"
    usage = run(rlx_opt(build, MODEL, flag))
    report = json.loads(output.read_text())
    if report["unattributed_us"] or report["step_kernels"] != report["kernels"]:
        sys.exit(f"some kernels were not attributed: {flag}")
    return usage, report["kernels"]


def main(build: Path, trace: Path) -> None:
    print(f"{'1 GB of JSON, best of 3':24}{'kernels':>9}{'MB/s':>7}{'MB/CPU s':>10}{'MB':>6}")
    for title, template in [("eager", HOST + KERNEL), ("kernels alone", KERNEL)]:
        with trace.open("w") as file:
            file.writelines(generate(template))
        (seconds, busy, megabytes), kernels = min(measure(build, trace) for _ in range(3))
        size = trace.stat().st_size / 1e6
        print(f"{title:24}{kernels:9}{size / seconds:7.0f}{size / busy:10.0f}{megabytes:6.0f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch) / "trace.json")
