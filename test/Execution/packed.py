# REQUIRES: oracle
# RUN: %pytest %s
"""A checkpoint that a quantization library has packed gives that library's logits, or is refused."""

import json
import os
import statistics
import subprocess
from pathlib import Path

import pytest
from harness import SCRATCH, run, saved, sizes
from running import distance, logits, rlx_run


def spell(**libraries):
    return [f"{library}-{case}" for library, cases in libraries.items() for case in cases.split()]


WEIGHTS_ONLY = spell(
    ct="formats parent",
    modelopt="w8a16 awq mxfp4",
    quark="formats int4-ordered",
    autoround="int2-asymmetric mixed as-gptq as-awq mxfp4",
    torchao="fp8 by-name experts",
    bnb="nf4 fp4",
    mlx="formats",
)
ROUNDING = spell(
    ct="int8-static fp8-block nvfp4 kv-int8 kv-heads",
    modelopt="fp8-kv fp8-channel fp8-block smoothquant nvfp4-awq nvfp4-experts mxfp8",
    quark="fp8-kv fp8-channel int8 nvfp4",
    bitnet="dividing multiplying",
    latent="int8",
)
REFUSED = {
    "ct-int8-shifted": "input_zero_point is not zero",
    "modelopt-w4a8-awq": "weight_scale_2 rounds the weight a second time",
    "bnb-double": "quantized in turn",
}
FOLDER = Path(SCRATCH.name)


@pytest.fixture(scope="module", autouse=True)
def pack_checkpoints(request):
    """Only those of the selected tests, since each library takes seconds to load."""
    names = dict.fromkeys(item.callspec.params["name"] for item in request.session.items)
    script = Path(__file__).parent / "Inputs/pack_checkpoints.py"
    done = subprocess.run([os.environ["RLX_ORACLE"], script, FOLDER, *names], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def errors(name, *options):
    """The relative error of each token's logits."""
    expected = json.loads((FOLDER / name / "expected.json").read_text())
    actual = logits(FOLDER / name, [expected["tokens"]], *options)
    return [distance([row], [wanted]) for row, wanted in zip(actual, expected["logits"], strict=True)]


@pytest.mark.parametrize("name", [*WEIGHTS_ONLY, *ROUNDING, *REFUSED])
def test_the_graph_agrees_with_the_tensors(name):
    assert sizes(FOLDER / name)["open_questions"] == []


@pytest.mark.parametrize("name", WEIGHTS_ONLY)
def test_weights_decode_as_in_the_library(name):
    assert max(errors(name)) < 1e-4


@pytest.mark.parametrize("name", ROUNDING)
def test_activations_and_caches_round_as_in_the_library(name):
    # A value that is close to a tie may round either way, which shows in a few tokens.
    assert statistics.median(errors(name)) < 1e-3


@pytest.mark.parametrize("name", ["modelopt-nvfp4-awq", "ct-kv-heads"])
def test_fusion_keeps_the_scales(name):
    fused = saved(run(FOLDER / name, "--rlx-fuse").stdout, "model.mlir")
    assert statistics.median(errors(name, f"--ir={fused}")) < 1e-3


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_applied_is_refused(name):
    done = rlx_run(FOLDER / name, "--tokens=1")
    assert done.returncode == 1 and REFUSED[name] in done.stderr
