# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""`library=rlx` lacks a kernel exactly where --rlx-compile does."""

import os
from functools import cache

import pytest
from harness import EXAMPLES, SCRATCH, SHARED, run, venn

CASES = [(config, "") for config in sorted((SHARED / "configs").iterdir()) if config.is_dir()]
CASES += [
    (EXAMPLES / "llama-3.1-8b", f"kv-dtype={kv}")
    for kv in ("fp8", "fp8e5m2", "f32", "int8/token", "nvfp4/g16", "int3/g32")
]
CASES += [
    (EXAMPLES / "mixtral-8x7b", f"precision=*:{formats}")
    for formats in ("int2/g64", "int3/g64", "nf4/g64", "int8/channel:int8/token", "mxfp4/g32:mxfp8/g32")
]


@cache
def compile_model(model, options):
    return run(model, "-o", os.devnull, f"--rlx-compile=device=m4-max output={SCRATCH.name} {options}")


@pytest.mark.parametrize("model, options", CASES, ids=[f"{model.name} {options}".strip() for model, options in CASES])
def test_library_lacks_what_the_compiler_lacks(model, options):
    (step,) = venn(model, f"library=rlx device=m4-max modes=decode {options}")["runs"]
    lacking = [site["site"] for site in step["sites"] if site["outcome"] not in ("native", "fallback")]
    done = compile_model(model, options)
    assert done.returncode == bool(lacking), (lacking, done.stderr[:500])
    assert not lacking or any(f" {site}: " in done.stderr for site in lacking), (lacking, done.stderr[:500])


def test_some_cases_compile_and_some_do_not():
    assert {compile_model(*case).returncode for case in CASES} == {0, 1}
