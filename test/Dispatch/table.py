# RUN: %pytest %s
"""Cascades, keys and precedence, against the rules and examples of MIT-RLX/rlx."""

import json
import os
from pathlib import Path

import pytest
from cases import named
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
M4 = "device=metal-m4"
DEFAULT, CHIP, ARCH = (
    f"matmul_tiled:{t}" for t in ("64x64x16_t4x4_b16x16", "32x32x16_t4x4_b8x8", "64x64x32_t4x4_b16x16")
)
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


@pytest.mark.parametrize("column, options", named({"with-library-calls": (0, "library-calls"), "own-kernels": (1, "")}))
def test_metal_cascade(column, options):
    routes = dispatch(module(*(matmul(*shape) for shape in CASCADE)), f"device=metal-m4 {options}")[0]["routes"]
    assert [route["choice"] for route in routes] == [f"metal_sgemm:{names[column]}" for names in CASCADE.values()]
    assert routes[0]["bucket"] == "0.12.12" and routes[-1]["bucket"] == "2.3.4"


@pytest.mark.parametrize(
    "shape, options, environment, expected",
    named(
        {
            "split-k": ((192, 8192, 512), "", {"RLX_METAL_SGEMM_SPLITK": "1"}, "simd64_splitk"),
            "split-k-off": ((192, 8192, 512), "", {"RLX_METAL_SGEMM_SPLITK": " Off"}, "simd4x4"),
            "no-sgemm64": ((512, 512, 512), "", {"RLX_METAL_NO_SGEMM64": "yes"}, "simd4x4"),
            "precise": ((16, 128, 3072), "", {"RLX_METAL_SGEMM_PRECISE": "1"}, "naive"),
            "no-mps": ((512, 512, 512), "library-calls", {"RLX_DISABLE_MPS": "1"}, "simd64"),
            "mps-threshold": ((64, 64, 64), "library-calls", {"RLX_MPS_THRESHOLD_FLOP": "1000"}, "mps"),
        }
    ),
)
def test_environment_steers_the_cascade(shape, options, environment, expected):
    assert choose(shape, f"{M4} {options}", **environment)[0] == expected


def test_environment_pins_a_variant():
    assert choose((64, 64, 64), M4, RLX_METAL_SGEMM_VARIANT="Padded") == ("simd_padded", "pin")
    assert choose((64, 64, 64), M4, RLX_METAL_PRECISE="true") == ("naive", "pin")


def test_unknown_pin_is_ignored_with_a_warning():
    assert "is ignored: unknown variant" in dispatch(module(matmul(8, 8, 8)), M4, RLX_METAL_SGEMM_VARIANT="x")[1]


@pytest.fixture(scope="module")
def tuned():
    # One bucket holds shapes that a choice fits and shapes that it does not.
    return f"{M4} cache={cache('metal-m4|matmul|6.6.6|metal_sgemm:simd64', 'metal-m4|matmul|5.5.5|metal_sgemm:mps')}"


def test_cached_choice_applies_only_where_it_fits(tuned):
    assert choose((64, 64, 64), tuned) == ("simd64", "cache")
    assert choose((96, 64, 64), tuned) == ("simd4x4", "default")
    assert choose((32, 32, 32), tuned) == ("simd4x4", "default")
    assert choose((32, 32, 32), tuned + " library-calls") == ("mps", "cache")


def test_pin_beats_the_cache(tuned):
    assert choose((64, 64, 64), tuned + " variant=naive") == ("naive", "pin")


def test_pin_of_another_back_end_warns_once(tuned):
    report, said = dispatch(module(matmul(64, 64, 64), matmul(65, 64, 64)), tuned + " variant=matmul_wmma")
    assert {route["origin"] for route in report["routes"]} == {"default"} and said.count("warning:") == 1


def test_row_of_a_chip_beats_that_of_its_architecture():
    keyed = cache(f"sm_90.sms128|matmul|6.6.6|{CHIP}", f"sm_90|matmul|6.6.6|{ARCH}", f"sm_90|matmul|7.6.6|{ARCH}")
    assert choose((64, 64, 64), f"cache={keyed}") == (CHIP, "cache")
    assert choose((128, 64, 64), f"cache={keyed}") == (ARCH, "cache")
    assert choose((64, 64, 64), f"cache={keyed} device=sm_80") == (DEFAULT, "default")


def test_choice_of_another_back_end_is_ignored():
    assert choose((64, 64, 64), f"cache={cache('sm_90|matmul|6.6.6|metal_sgemm:simd')}") == (DEFAULT, "default")


def test_m1_max_reads_the_rows_of_m1_pro():
    assert (
        choose((64, 64, 64), f"device=m1-max cache={cache('metal-m1pro|matmul|6.6.6|metal_sgemm:simd')}")[0] == "simd"
    )


@pytest.fixture(scope="module")
def rows():
    # A row for f32 says nothing of other formats, which have tokens of their own.
    return cache(f"sm_90|matmul|6.7.6|{CHIP}", "sm_90|matmul_bf16_int4/g128|6.7.6|matmul_mma:32x32x64_w2x1_s3")


def test_formats_have_rows_of_their_own(rows):
    routes = dispatch(module(linear(64, 128, 64), linear(64, 128, 64, "int4<group = 128>")), f"cache={rows}")[0][
        "routes"
    ]
    assert [(route["op"], route["origin"]) for route in routes] == [
        ("matmul_bf16_bf16", "default"),
        ("matmul_bf16_int4/g128", "cache"),
    ]


def test_pin_for_f32_leaves_other_formats_to_the_cache(rows):
    report, _ = dispatch(module(linear(64, 128, 64, "int4<group = 128>")), f"cache={rows} variant=matmul_wmma")
    assert report["routes"][0]["origin"] == "cache"


def test_routes_of_a_whole_model():
    routes = dispatch(EXAMPLES / "llama-3.1-8b", "rows=16 prefill-rows=512")[0]["routes"]
    assert [(r["bucket"], r["choice"]) for r in routes if r["op"] == "attention"] == [
        ("9.0.0", "attention_mma"),
        ("5.9.0", "attention_wgmma"),
    ]
    assert [r["shape"] for r in routes if "head.lm_head" in r["sites"]] == [[16, 4096, 128256], [1, 4096, 128256]]


@pytest.fixture(scope="module")
def clean():
    return cache(*VECTOR)


def test_bad_rows_are_skipped_and_named_only_if_verbose(clean):
    report, said = dispatch(GEMV, f"cache={clean}", RLX_VERBOSE="1")
    assert report["cache"] == {"applied": 3, "skipped": 6} and report["routes"][0]["choice"] == ARCH
    assert (
        "3 applied, 6 skipped" in said
        and ":5: skipped line 5: unknown op 'conv'" in said
        and said.count("skipped line") == 6
    )
    assert dispatch(GEMV, f"cache={clean}") == (report, "")


@pytest.mark.parametrize(
    "convert",
    named(
        {
            "bom-and-crlf": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
            "utf-16": lambda data: data.decode().encode("utf-16"),
        }
    ),
)
def test_saved_form_reads_like_the_clean_cache(clean, convert):
    assert dispatch(GEMV, f"cache={saved(convert(clean.read_bytes()))}")[0] == dispatch(GEMV, f"cache={clean}")[0]


@pytest.mark.parametrize("tile", ("128x128x32_t4x4_b32x32", "65536x65536x65536_t1x1_b65536x65536", "0x0x0_t0x0_b0x0"))
def test_illegal_tile_is_skipped(tile):
    assert dispatch(GEMV, f"cache={cache(f'sm_90|matmul|0.12.12|matmul_tiled:{tile}')}")[0]["cache"]["skipped"] == 1


@pytest.mark.parametrize("kind", ["newer-version", "not-text", "folder", "pipe"])
def test_unreadable_cache_is_ignored(clean, tmp_path, kind):
    os.mkfifo(pipe := tmp_path / "pipe")
    path = {
        "newer-version": cache("# rlx gpu dispatch tuning cache v3", VECTOR[1]),
        "not-text": saved(clean.read_bytes() + b"\xff"),
        "folder": tmp_path,
        "pipe": pipe,
    }[kind]
    report, said = dispatch(GEMV, f"cache={path}", RLX_VERBOSE="1")
    assert report["routes"][0]["origin"] == "default" and "the tuning cache is ignored" in said


NONE = {"RLX_GPU_TUNING_CACHE": "", "XDG_CACHE_HOME": "", "HOME": "/absent"}


@pytest.fixture(scope="module")
def home(clean):
    home = Path(SCRATCH.name) / "home"
    (home / ".cache/rlx-cuda").mkdir(parents=True)
    (home / ".cache/rlx-cuda/dispatch-tuning.tsv").write_bytes(clean.read_bytes())
    return home


@pytest.mark.parametrize("variable", NONE)
def test_cache_is_found_through_the_environment(clean, home, variable):
    found = {"HOME": str(home), "XDG_CACHE_HOME": f"{home}/.cache", "RLX_GPU_TUNING_CACHE": str(clean)}
    assert dispatch(GEMV, "", **NONE | {variable: found[variable]})[0]["cache"]["applied"] == 3


def test_cache_of_cuda_is_not_read_for_amd(home):
    assert dispatch(GEMV, "device=gfx942", **NONE | {"HOME": str(home)})[0]["cache"]["applied"] == 0


def test_check_gives_the_same_answer_on_every_machine(clean, tmp_path):
    stored = f"--rlx-dispatch-report=output={tmp_path}/routes.md"
    assert run(GEMV, stored).returncode == 0
    assert run(GEMV, stored + " check", env=os.environ | {"RLX_GPU_TUNING_CACHE": str(clean)}).returncode == 0
    assert run(GEMV, stored + f" check cache={clean}").returncode == 1
