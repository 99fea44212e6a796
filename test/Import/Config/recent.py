# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""Each recent config gets a report that is exact or provisional, or a refusal that names the likely keys."""

import csv
from functools import cache

import pytest
from harness import SHARED, assert_provisional, page, refusal, sizes, validate, venn

# No key of these gives a size that RLX needs.
LIKELY_KEYS = {
    "nvidia--Llama-3_3-Nemotron-Super-49B-v1": "block_configs[0].ffn.ffn_mult = 2.625",
    "mistralai--Pixtral-12B-2409": "dim = 5120",
}
with (SHARED / "recent/expected.tsv").open() as table:
    EXPECTED = {row["folder"]: row for row in csv.DictReader(table, delimiter="\t")}
READABLE = [name for name in EXPECTED if name not in LIKELY_KEYS]


def find(name):
    folder = SHARED / "recent" / name
    return folder if (folder / "config.json").exists() else folder / "params.json"


@cache
def count(name):
    return validate(sizes(find(name), "kv-dtype=bf16"))


def test_the_corpus_is_whole():
    assert len(EXPECTED) >= 23


@pytest.mark.parametrize("name", LIKELY_KEYS)
def test_a_refusal_names_the_likely_key(name):
    assert LIKELY_KEYS[name] in refusal(find(name)).split("these keys look like it: ")[1]


@pytest.mark.parametrize("name", READABLE)
def test_sizes_are_exact_or_provisional(name):
    row, counted = EXPECTED[name], count(name)
    expected = [row["parameters"], row["kv_bytes_per_token_16bit"]]
    assert counted["provisional"] or [str(counted["parameters"]), str(counted["kv_bytes_per_token"])] == expected


# BitNet has 5 KV heads.
@pytest.mark.parametrize(
    "name, options", [(name, f"tp={tp}") for name in READABLE for tp in ([1] if "bitnet" in name else [1, 2])]
)
def test_every_report_agrees_on_being_provisional(name, options):
    model, counted = find(name), count(name)
    report = validate(venn(model, options))
    assert report["provisional"] == counted["provisional"]
    pages = [page(model, options, form=form) for form in ("md", "html")]
    if report["provisional"]:
        assert report["verdict"] == "unknown" and report["work"][0]["kind"] == "investigate"
        for text in [*pages, page(model, options, "rlx-model-report")]:
            assert_provisional(text)


def test_the_text_config_overrides_the_wrappers_class():
    # The wrapper's class is that of a dense Mistral, but the text config has experts and latent attention.
    small = sizes(SHARED / "recent/mistralai--Mistral-Small-4-119B-2603", "device=rtx-4090")
    assert (small["parameters"], small["kv_bytes_per_token"], small["fits"]) == (118972826624, 23040, False)
