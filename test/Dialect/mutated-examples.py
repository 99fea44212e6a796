# RUN: %pytest %s
"""One change to the example of an op makes it invalid, and the verifier says why."""

import re

import pytest
from harness import ROOT, refusal, saved

EXAMPLES = (ROOT / "test/Dialect/rlx-examples.mlir").read_text()


@pytest.mark.parametrize(
    "op, old, new, message",
    [
        ("xielu", "weight<1,", "weight<2,", "of shape 1, found 2"),
        ("bias", "weight<64,", "weight<32,", "of shape 64, found 32"),
        ("sinusoid", "?x64", "?x63", "width"),
        ("ngram_ids", "state<2,", "state<5,", "rlx.ngram_ids"),
        ("grouped_linear", "64x128", "64x96", "is not a multiple of"),
        ("declared", "4 * rows * size", "4 * rows *", "cannot evaluate '4 * rows *'"),
        ("declared", "4 * rows * size", "4 * depth", "cannot evaluate '4 * depth'"),
        ("declared", "heads = 4", "heads = 4.0", "expects parameters that are integers, booleans or text"),
        ("declared", "params =", 'shard_by = "depth", params =', "expects shard_by to name an integer parameter"),
        ("hash_route", "1000x2", "1000x3", "rlx.hash_route"),
        ("zero_experts", "?x2xi32", "?x3xi32", "rlx.zero_experts"),
        ("sink_latent_attention", "weight<2,", "weight<3,", "expects sinks of shape 2, found 3"),
        ("lightning_attention", "2x32x32", "2x32x16", "rlx.lightning_attention"),
        ("compress", "8x256", "4x256", "expects a state of 8x256"),
        ("compress", "?x64", "?x32", "once or twice as wide as the result"),
        ("compressed_attention", "weight<4,", "weight<8,", "expects sinks of shape 4, found 8"),
        ("compressed_attention", "64 per 4", "32 per 4", "expects compressed entries as wide as the window's"),
        ("block_select", "?x32xi32", "?x33xi32", "result width 33 is not a multiple of heads 2"),
        ("block_select", "dim = 64", "dim = 64 per 4", "expects a cache with an entry for each token"),
        ("sparse_attention", "heads = 2", "heads = 3", "query head count 8 is not a multiple of cache heads 3"),
        ("sparse_attention", "top_k = 16", "top_k = 5", "expects blocks of shape"),
        ("hyper_connect", "24x256", "20x256", "expects a weight of shape 24x256, found 20x256"),
        ("hyper_connect", "iterations = 20", "iterations = 2000", "from 1 to 1024 iterations"),
        ("mix_streams", "?x16", "?x4", "expects a mixing of shape ?x16, found ?x4"),
        ("attend_residuals", "weight<64,", "weight<8,", "expects a norm of shape 64, found 8"),
    ],
)
def test_the_verifier_refuses(op, old, new, message):
    example = re.search(rf"^func\.func @{op}\(.*?^}}", EXAMPLES, re.DOTALL | re.MULTILINE)[0]
    assert old in example
    error = refusal(saved(example.replace(old, new), "op.mlir"))
    assert f"'rlx.{op}' op" in error and message in error, error
