# RUN: %pytest %s
"""A block that an architecture file declares is sized, priced, sharded and matched. All figures are worked by hand."""

import re

import pytest
from cases import named
from harness import ROOT, TINY, checkpoint, page, refusal, saved, sites, sizes, validate, venn

MANUAL = (ROOT / "docs/reference/architecture-files.md").read_text()
RETENTION = next(text for text in re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL) if "[blocks." in text)
# Every other layer keeps a compressed memory of its last 100 tokens, and reads it twice.
ECHO = """schema = "rlx.architecture/1"
extends = "llama"

[derived]
default_layer_type = "'echo' if layer % 2 else 'full_attention'"

[blocks.echo]
params = { taps = "echo_taps", is_wide = "echo_taps > 4" }
replicated_weights = { filter = ["echo_taps", "hidden_size"] }
cache = "hidden_size // 8"
window = "100"
flops = "2 * pairs * hidden_size * echo_taps"
bytes = "2 * keys * hidden_size // 8 * 2 + (1000 if prefill else 10) * rows"
"""
# A microsecond of this device moves 1,000 bytes, or does 10^9 operations.
TOY = saved((ROOT / "test/Inputs/toy.toml").read_text() + "link_gbps = 1\n", "toy.toml")


def declare(text, **keys):
    folder = checkpoint(TINY | {"model_type": "wren"} | keys)
    (folder / "wren.toml").write_text(text)
    return folder


def retention(text=RETENTION):
    return declare(text, retention_heads=4, retention_dim=32)


def price(model, site, options):
    return sites(validate(venn(model, f"device={TOY} {options}"))["runs"][0])[site]


def test_sizes():
    assert len(RETENTION.splitlines()) < 30
    found = validate(sizes(retention()))
    # A layer has two projections, the decay, an MLP and two norms. The two tables and the last norm are outside.
    layer = 256 * 384 + 128 * 256 + 4 + 3 * 256 * 512 + 2 * 256
    assert found["parameters"] == 2 * layer + 2 * 1000 * 256 + 256
    assert (found["kv_bytes_per_token"], found["state_bytes_per_sequence"]) == (0, 2 * 4 * 32 * 32 * 4)
    assert not found["provisional"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_default_traffic_and_sharding(ranks):
    site = price(retention(), "retention.declared", f"modes=multi_seq rows=3 tp={ranks}")
    # In each of two layers: three rows in and out, the decay, and three states that are read and written.
    moved = 2 * (3 * 384 * 2 + 3 * 128 * 2 + 4 * 2 + 2 * 3 * 4096 * 4) / ranks
    assert (site["bytes"], site["flops"]) == (moved, 2 * 4 * 3 * 4 * 32 * 32 / ranks)
    assert site["time_us"] == pytest.approx(moved / 1000)
    assert site["params"]["heads"] == 4 // ranks


def test_a_size_that_does_not_divide_is_refused():
    assert "heads" in refusal(retention(), "--venn-report=output=/dev/null tp=8")


def test_a_cache_beside_attention():
    found = sizes(declare(ECHO, echo_taps=6), "context=1000")
    # Layer 0 has two KV heads of 64. Layer 1 keeps 32 values for each of 100 tokens.
    assert found["kv_bytes_per_token"] == 512 + 64
    assert found["kv_bytes_per_sequence"] == 1000 * 512 + 100 * 64


@pytest.mark.parametrize(
    "options, moved, pairs",
    named(
        {
            "decode": ("modes=decode context=1000", 100 * 128 + 10, 100),
            "short-context": ("modes=multi_seq rows=2 context=50", 2 * 50 * 128 + 20, 2 * 50),
            "prefill": ("modes=prefill prefill-rows=10", 10 * 128 + 10_000, 55),
        }
    ),
)
def test_stated_costs(options, moved, pairs):
    site = price(declare(ECHO, echo_taps=6), "echo.declared", options)
    assert (site["bytes"], site["flops"]) == (moved, 2 * pairs * 256 * 6)
    assert site["time_us"] == pytest.approx(moved / 1000)


@pytest.mark.parametrize("sizes_built, outcome", [("[32, 64]", "native"), ("[64]", "missing")])
def test_a_manifest_constrains_its_parameters(sizes_built, outcome):
    manifest = saved(
        f"""schema = "rlx.library/1"
name = "ours"
version = "1"
complete = true
[[family]]
id = "retain"
op = "declared.retention"
params = {{ head_dim = "compile" }}
point = [{{ where = {{ head_dim = {sizes_built} }}, source = "retain.cu" }}]
""",
        "ours.toml",
    )
    report = venn(retention(), f"library={manifest} modes=decode")
    assert sites(report["runs"][0])["retention.declared"]["outcome"] == outcome
    assert any("retention.declared" in job["sites"] for job in report["work"]) == (outcome == "missing")


@pytest.mark.parametrize("name", ["venn-report", "rlx-model-report"])
def test_reports_say_that_it_is_not_proven(name):
    assert "'retention' is declared, not proven" in page(retention(), "", name)


FLOPS = 'flops = "4 * rows * retention_heads * retention_dim ** 2"'


@pytest.mark.parametrize(
    "old, new, message",
    named(
        {
            "no-flops": (FLOPS, "", "flops"),
            "unclosed": (FLOPS, 'flops = "4 * (rows"', "expected ')'"),
            "unknown-name": (FLOPS, 'flops = "4 * retention_haeds"', "retention_haeds"),
            "unknown-function": (FLOPS, 'flops = "exp(rows)"', "exp"),
            "division-by-zero": ('decay = "retention_heads"', 'decay = "1 // 0"', "blocks.retention.weights.decay"),
            "negative-size": ('state = "retention_heads', 'state = "-retention_heads', "blocks.retention.state"),
            "fraction": (
                'decay = "retention_heads"',
                'decay = "retention_heads / 3"',
                "blocks.retention.weights.decay",
            ),
            "misspelt-key": ("shard_by", "shared_by", "shared_by"),
            "no-such-parameter": ('shard_by = "heads"', 'shard_by = "groups"', "shard_by"),
            "too-long": (FLOPS, f'flops = "{"1 + " * 2000}1"', "4096"),
            "too-deep": (FLOPS, f'flops = "{"(" * 2000}1{")" * 2000}"', "deep"),
        }
    ),
)
def test_a_mistake_is_located_in_the_file(old, new, message):
    assert old in RETENTION
    error = refusal(retention(RETENTION.replace(old, new)))
    assert re.search(r"wren\.toml:\d+:\d+: error", error) and message in error, error
