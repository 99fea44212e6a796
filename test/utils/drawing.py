"""Runs --rlx-kernel-diagram."""

import json
import os
import tempfile
from pathlib import Path

from harness import EXAMPLES, SCRATCH, run, validate
from layers import attention, experts, function, rows
from mixers import conv, gated_delta, index_select, mla
from products import linear, matmul, module


def draw(model, options=""):
    """The spec and the path of the picture of each kernel."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    done = run(model, "-o", os.devnull, f"--rlx-kernel-diagram=output={folder} {options}")
    assert done.returncode == 0, (model, options, done.stderr)
    return [
        (validate(json.loads(path.read_text())), path.with_suffix(".svg")) for path in sorted(folder.glob("*.json"))
    ]


ONE_SCALE = function({"x": rows(256)}, "%out = rlx.quantize %x -> !rlx.quantized<?x256, fp8<tensor>>")
# Together, every family.
CASES = [
    (EXAMPLES / "llama-3.1-8b", "rows=1"),
    (EXAMPLES / "qwen3-235b-a22b-fp8", "rows=1"),
    (EXAMPLES / "qwen3-30b-a3b", "modes=prefill"),
    (module(linear(1, 4096, 4096, "nvfp4<group = 16>")), ""),
    (module(linear(512, 4096, 512, "int4<group = 128>")), ""),
    (module(linear(300, 512, 512, "fp8<block = 128x128>", "fp8<group = 128>")), ""),
    (module(linear(20, 64, 512)), ""),
    (module(attention(32, 8, 64, "bf16", kv="fp8")), "modes=prefill"),
    (module(matmul(4, 512, 512)), "variant=matmul_gemv:r4_w4"),
    (module(matmul(99, 99, 99)), ""),
    (module(matmul(9, 9, 9)), ""),
    (module(experts(8, 2, 64, 64)), "rows=20"),
    (module(ONE_SCALE), "rows=4"),
    *((module(attention(8, 2, 64)), f"variant=attention_{variant}") for variant in ("scalar", "row")),
    (module(conv(256, 4, "bf16")), "rows=1"),
    (module(index_select(32, 128, 64, "bf16")), "rows=1"),
    *(
        (module(function), options)
        for function in (gated_delta(4, 2, 128, 128, "bf16"), mla(16, 512, 64, 128, 128))
        for options in ("rows=1", "modes=prefill")
    ),
]
