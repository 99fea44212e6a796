# RUN: %python %s
"""Cascades, keys and precedence, against the rules and examples of MIT-RLX/rlx."""

import json
import os
from pathlib import Path

from harness import EXAMPLES, SCRATCH, run, saved, validate
from products import linear, matmul, module


def dispatch(model, options, **environment):
    done = run(
        model, "-o", os.devnull, f"--rlx-dispatch-report=output=- format=json {options}", env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return validate(json.loads(done.stdout)), done.stderr


def choose(shape, options, **environment):
    (route,) = dispatch(module(matmul(*shape)), options, **environment)[0]["routes"]
    assert route["shape"] == list(shape)
    return route["choice"].removeprefix("metal_sgemm:"), route["origin"]


def cache(*rows):
    return saved("".join(row.replace("|", "\t") + "\n" for row in rows), "dispatch-tuning.tsv")


CASCADE = {
    (1, 4096, 4096): ("mps", "simd_padded"),
    (1, 1024, 3072): ("simd_padded", "simd_padded"),
    (1, 1024, 32): ("mps", "simd_padded"),
    (512, 32, 512): ("simd64", "simd64"),
    (512, 512, 512): ("mps", "simd64"),
    (64, 64, 64): ("simd4x4", "simd4x4"),
    (192, 8192, 512): ("mps", "simd4x4"),
    (16, 128, 3072): ("simd", "simd"),
    (100, 100, 100): ("tiled", "tiled"),
    (7, 13, 29): ("naive", "naive"),
}
for column, options in enumerate(("library-calls", "")):
    routes = dispatch(module(*(matmul(*shape) for shape in CASCADE)), f"device=metal-m4 {options}")[0]["routes"]
    assert [route["choice"] for route in routes] == [f"metal_sgemm:{names[column]}" for names in CASCADE.values()]
assert routes[0]["bucket"] == "0.12.12" and routes[-1]["bucket"] == "2.3.4"

M4 = "device=metal-m4"
assert choose((192, 8192, 512), M4, RLX_METAL_SGEMM_SPLITK="1")[0] == "simd64_splitk"
assert choose((192, 8192, 512), M4, RLX_METAL_SGEMM_SPLITK=" Off")[0] == "simd4x4"
assert choose((512, 512, 512), M4, RLX_METAL_NO_SGEMM64="yes")[0] == "simd4x4"
assert choose((16, 128, 3072), M4, RLX_METAL_SGEMM_PRECISE="1")[0] == "naive"
assert choose((512, 512, 512), M4 + " library-calls", RLX_DISABLE_MPS="1")[0] == "simd64"
assert choose((64, 64, 64), M4 + " library-calls", RLX_MPS_THRESHOLD_FLOP="1000")[0] == "mps"
assert choose((64, 64, 64), M4, RLX_METAL_SGEMM_VARIANT="Padded") == ("simd_padded", "pin")
assert choose((64, 64, 64), M4, RLX_METAL_PRECISE="true") == ("naive", "pin")
assert "is ignored: unknown variant" in dispatch(module(matmul(8, 8, 8)), M4, RLX_METAL_SGEMM_VARIANT="x")[1]

# One bucket holds shapes that a choice fits and shapes that it does not.
tuned = f"{M4} cache={cache('metal-m4|matmul|6.6.6|metal_sgemm:simd64', 'metal-m4|matmul|5.5.5|metal_sgemm:mps')}"
assert choose((64, 64, 64), tuned) == ("simd64", "cache")
assert choose((96, 64, 64), tuned) == ("simd4x4", "default")
assert choose((32, 32, 32), tuned) == ("simd4x4", "default")
assert choose((32, 32, 32), tuned + " library-calls") == ("mps", "cache")
assert choose((64, 64, 64), tuned + " variant=naive") == ("naive", "pin")
report, said = dispatch(module(matmul(64, 64, 64), matmul(65, 64, 64)), tuned + " variant=matmul_wmma")
assert {route["origin"] for route in report["routes"]} == {"default"} and said.count("warning:") == 1

DEFAULT, CHIP, ARCH = (
    f"matmul_tiled:{t}" for t in ("64x64x16_t4x4_b16x16", "32x32x16_t4x4_b8x8", "64x64x32_t4x4_b16x16")
)
keyed = cache(f"sm_90.sms128|matmul|6.6.6|{CHIP}", f"sm_90|matmul|6.6.6|{ARCH}", f"sm_90|matmul|7.6.6|{ARCH}")
assert choose((64, 64, 64), f"cache={keyed}") == (CHIP, "cache")
assert choose((128, 64, 64), f"cache={keyed}") == (ARCH, "cache")
assert choose((64, 64, 64), f"cache={keyed} device=sm_80") == (DEFAULT, "default")
assert choose((64, 64, 64), f"cache={cache('sm_90|matmul|6.6.6|metal_sgemm:simd')}") == (DEFAULT, "default")
assert choose((64, 64, 64), f"device=m1-max cache={cache('metal-m1pro|matmul|6.6.6|metal_sgemm:simd')}")[0] == "simd"

# A row for f32 says nothing of other formats, which have tokens of their own.
rows = cache(f"sm_90|matmul|6.7.6|{CHIP}", "sm_90|matmul_bf16_int4/g128|6.7.6|matmul_mma:32x32x64_w2x1_s3")
routes = dispatch(module(linear(64, 128, 64), linear(64, 128, 64, "int4<group = 128>")), f"cache={rows}")[0]["routes"]
assert [(route["op"], route["origin"]) for route in routes] == [
    ("matmul_bf16_bf16", "default"),
    ("matmul_bf16_int4/g128", "cache"),
]

assert (
    dispatch(module(linear(64, 128, 64, "int4<group = 128>")), f"cache={rows} variant=matmul_wmma")[0]["routes"][0][
        "origin"
    ]
    == "cache"
)

routes = dispatch(EXAMPLES / "llama-3.1-8b", "rows=16 prefill-rows=512")[0]["routes"]
assert [(r["bucket"], r["choice"]) for r in routes if r["op"] == "attention"] == [
    ("9.0.0", "attention_warp"),
    ("5.9.0", "attention_wmma"),
]
assert [r["shape"] for r in routes if "head.lm_head" in r["sites"]] == [[16, 4096, 128256], [1, 4096, 128256]]

VECTOR = [
    "sm_90|matmul|0.12.12|matmul_wmma",
    "sm_90|matmul|0.12.12|matmul_tiled:64x64x32_t4x4_b16x16|x",
    "sm_90|attention|4.9.0|attention_warp|1.5|3|extra",
    "sm_90|matmul|24|matmul_wmma",
    "sm_90|conv|1.1.1|matmul_wmma",
    "sm_90|matmul|1.1.1|attention_row",
    "sm_90|matmul|1.1.1|matmul_tiled:64x64x18_t4x4_b16x16",
    "sm_90|matmul|1.1.256|matmul_wmma",
    "sm_90|matmul|1.1.1",
]
GEMV = module(matmul(1, 4096, 4096))
clean = cache(*VECTOR)
report, said = dispatch(GEMV, f"cache={clean}", RLX_VERBOSE="1")
assert report["cache"] == {"applied": 3, "skipped": 6} and report["routes"][0]["choice"] == ARCH
assert (
    "3 applied, 6 skipped" in said
    and ":5: skipped line 5: unknown op 'conv'" in said
    and said.count("skipped line") == 6
)
assert dispatch(GEMV, f"cache={clean}") == (report, "")
for form in (b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"), clean.read_text().encode("utf-16")):
    assert dispatch(GEMV, f"cache={saved(form)}")[0] == report
for tile in ("128x128x32_t4x4_b32x32", "65536x65536x65536_t1x1_b65536x65536", "0x0x0_t0x0_b0x0"):
    assert dispatch(GEMV, f"cache={cache(f'sm_90|matmul|0.12.12|matmul_tiled:{tile}')}")[0]["cache"]["skipped"] == 1

os.mkfifo(pipe := f"{SCRATCH.name}/pipe")
for path in (
    cache("# rlx gpu dispatch tuning cache v3", VECTOR[1]),
    saved(clean.read_bytes() + b"\xff"),
    SCRATCH.name,
    pipe,
):
    report, said = dispatch(GEMV, f"cache={path}", RLX_VERBOSE="1")
    assert report["routes"][0]["origin"] == "default" and "the tuning cache is ignored" in said

home = Path(SCRATCH.name) / "home"
(home / ".cache/rlx-cuda").mkdir(parents=True)
(home / ".cache/rlx-cuda/dispatch-tuning.tsv").write_bytes(clean.read_bytes())
NONE = {"RLX_GPU_TUNING_CACHE": "", "XDG_CACHE_HOME": "", "HOME": "/absent"}
for found in ({"HOME": str(home)}, {"XDG_CACHE_HOME": f"{home}/.cache"}, {"RLX_GPU_TUNING_CACHE": str(clean)}):
    assert dispatch(GEMV, "", **NONE | found)[0]["cache"]["applied"] == 3
assert dispatch(GEMV, "device=gfx942", **NONE | {"HOME": str(home)})[0]["cache"]["applied"] == 0

# A check gives the same answer on every machine.
stored = f"--rlx-dispatch-report=output={SCRATCH.name}/routes.md"
assert run(GEMV, stored).returncode == 0
assert run(GEMV, stored + " check", env=os.environ | {"RLX_GPU_TUNING_CACHE": str(clean)}).returncode == 0
assert run(GEMV, stored + f" check cache={clean}").returncode == 1
