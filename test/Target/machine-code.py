# REQUIRES: ptxas
# RUN: %pytest %s
"""What the machine code of the default kernels for an H100 shows. Scripts/machine-code.py makes each check fail."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EXAMPLES, ROOT
from products import compile_bundle

sys.path.insert(0, str(ROOT / "bench"))
from sass import checks
from sass.assembler import count_cores
from sass.kernels import load_bundles
from sass.main_loop import find_limit

LLAMA = "llama-3.1-8b"
RUNS = ["rows=1", "rows=16", "rows=64", "modes=prefill"]
STEPS = [(model, run) for model in (LLAMA, "qwen3-32b-fp8", "qwen3-30b-a3b") for run in RUNS]
# Two formats share a step, so that it takes fewer of them to meet every limit.
MIXES = ["precision=attn.*:fp8/block128x128,ffn.*:int4/g128", "precision=attn.*:mxfp4/g32,ffn.*:nvfp4/g16"]
LIMITED = [(LLAMA, "rows=1"), (LLAMA, "rows=8"), *((LLAMA, f"rows={rows} {mix}") for rows in (1, 8) for mix in MIXES)]
ALL = list(dict.fromkeys(STEPS + LIMITED))


@pytest.fixture(scope="module")
def steps():
    """For each step, its bundle and its kernels."""
    with ThreadPoolExecutor(count_cores()) as pool:
        compiled = list(pool.map(lambda step: compile_bundle("h100-sxm", EXAMPLES / step[0], step[1]), ALL))
    folders, bundles = zip(*compiled, strict=True)
    return dict(zip(ALL, zip(bundles, load_bundles(folders), strict=True), strict=True))


def assert_passes(kernels, check):
    assert not {kernel.name: complaints for kernel in kernels if (complaints := check(kernel))}


def each(cases):
    return pytest.mark.parametrize("step", cases, ids=" ".join)


@each(STEPS)
def test_defaults_are_the_families_for_hopper(steps, step):
    bundle, kernels = steps[step]
    sites = {launch["kernel"]: launch["sites"] for launch in bundle["launches"]}
    for kernel in filter(lambda own: own.streamed, kernels):
        # A prefill computes logits for its last token alone.
        rows = bundle["sequences"] if "head.lm_head" in sites[kernel.name] else bundle["rows"]
        if kernel.is_attention:
            assert kernel.family == ("attention_mma" if kernel.is_decode else "attention_wgmma"), kernel.name
        elif kernel.is_for_experts:
            # An expert has only its share of the tokens.
            assert kernel.family in (["stream", "wgmma"] if kernel.is_decode else ["wgmma"]), kernel.name
        else:
            assert kernel.family == ("stream" if rows <= 16 else "wgmma"), kernel.name
    assert {kernel.is_attention for kernel in kernels if kernel.streamed} == {False, True}


@each(ALL)
def test_nothing_spills_and_ptxas_has_no_complaint(steps, step):
    assert_passes(steps[step][1], checks.check_assembly)


@each(ALL)
def test_weights_are_requested_before_the_wait_and_no_result_of_a_kernel_is(steps, step):
    bundle, kernels = steps[step]
    assert all(launch.get("dependent") for launch in bundle["launches"][1:])
    assert_passes(kernels, checks.check_wait)
    assert_passes(kernels, checks.check_prefetch)


@each([step for step in STEPS if "prefill" in step[1]])
def test_exponentials_overlap_a_wgmma(steps, step):
    [kernel] = [own for own in steps[step][1] if own.family == "attention_wgmma"]
    assert_passes([kernel], checks.check_overlap)


@each([*LIMITED, (LLAMA, "rows=16"), (LLAMA, "rows=64")])
def test_main_loops_are_within_their_limits(steps, step):
    kernels = steps[step][1]
    assert all(find_limit(own) for own in kernels if own.streamed and (own.is_attention or step in LIMITED))
    assert_passes(kernels, checks.check_limit)
