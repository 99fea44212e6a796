# RUN: %pytest %s
"""An option that is malformed, or that the device or the model cannot honour, is refused by name."""

import json

import pytest
from cases import named
from frozen import FROZEN
from harness import EXAMPLES, ROOT, TINY, checkpoint, refusal, run, saved

MODEL = checkpoint(TINY)
TOY = ROOT / "test/Inputs/toy.toml"
BARE = saved(TOY.read_text().replace('library = "vllm-cuda"', ""), "bare.toml")
STARTER = EXAMPLES / "specs/starter.json"

FAULTS = {
    "no-library": (f"--venn-report=device={BARE}", "option 'library': needed, since toy names none"),
    "no-memory": (f"--rlx-model-report=device={TOY}", "option 'memory-gb': needed, since toy has no memory_gb"),
    "no-link": (f"--venn-report=device={TOY} tp=2", "option 'device': toy has no link_gbps"),
    "file-as-source-root": (f"--venn-report=source-root={TOY}", "the source-root is not a folder"),
    "unscaled-cache": ("--venn-report=kv-dtype=int4", "option 'kv-dtype': int4 needs a scaling, such as int4/g16"),
    "unknown-scaling": ("--venn-report=kv-dtype=fp8/row", "unknown scaling 'row'; choose from: tensor, channel"),
    "group-across-ranks": (
        "--venn-report=tp=4 precision=ffn.down:bf16:fp8/g256",
        "cannot shard: width 128 is not a multiple of the group 256",
    ),
    "batch-of-one": ("--venn-report=modes=multi_seq rows=1", "option 'rows': multi_seq needs a batch size above 1"),
    "check-of-standard-output": ("--venn-report=output=- check", "option 'check': needs a file as the output"),
    "metadata-without-trace": (
        f"--rlx-profile-report=metadata={FROZEN}/bundle/metadata.json",
        "option 'metadata': needs a trace",
    ),
    "diagrams-without-folder": ("--rlx-kernel-diagram", "option 'output': give the folder to write the diagrams to"),
    "spec-twice": (
        f"--rlx-kernel-diagram=spec={STARTER},{STARTER} output={BARE.parent}",
        "an earlier spec has the id",
    ),
}


@pytest.mark.parametrize("option, words", named(FAULTS))
def test_faulty_option_is_refused(option, words):
    assert words in refusal(MODEL, option)


def test_baseline_without_runs_is_refused():
    baseline = saved(json.dumps({"schema": "rlx.venn/1"}), "old.json")
    assert "old.json:1:1: error: runs: missing; expected a list" in refusal(MODEL, f"--venn-report=baseline={baseline}")


def test_precision_of_a_weight_that_is_an_argument_is_refused():
    model = saved(
        """func.func @main(%x: tensor<?x8xbf16>, %w: tensor<8x8xbf16>) {
  %0 = rlx.linear %x, %w {site = #rlx.site<"ffn.up">} : (tensor<?x8xbf16>, tensor<8x8xbf16>) -> tensor<?x8xbf16>
  return
}""",
        "model.mlir",
    )
    error = refusal(model, "--venn-report=precision=ffn.up:fp8/tensor")
    assert "model.mlir:2:8: error: ffn.up: " in error and "its weight is not an rlx.param" in error, error


def test_help_on_an_unknown_pass_lists_the_passes():
    done = run("--help=rlx-fuze")
    assert done.returncode == 1 and "unknown pass 'rlx-fuze'" in done.stderr and "rlx-fuse" in done.stderr, done.stderr
