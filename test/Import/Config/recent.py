# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""Each recent config gets exact sizes, in reports that are not provisional."""

import csv
import os
from functools import cache

import pytest
from harness import SHARED, page, run, sizes, validate, venn

with (SHARED / "recent/expected.tsv").open() as table:
    EXPECTED = {row["folder"]: row for row in csv.DictReader(table, delimiter="\t")}


def find(name):
    folder = SHARED / "recent" / name
    return folder if (folder / "config.json").exists() else folder / "params.json"


@cache
def count(name):
    return validate(sizes(find(name), "kv-dtype=bf16"))


def test_the_corpus_is_whole():
    assert len(EXPECTED) >= 23


@pytest.mark.parametrize("name", EXPECTED)
def test_sizes_are_exact(name):
    row, counted = EXPECTED[name], count(name)
    assert not counted["provisional"], counted["open_questions"]
    # An empty cell is not known, or not defined.
    assert row["parameters"] in ("", str(counted["parameters"]))
    assert row["kv_bytes_per_token_16bit"] in ("", str(counted["kv_bytes_per_token"]))


@pytest.mark.parametrize("name", EXPECTED)
def test_the_graph_is_valid(name):
    done = run(find(name), "-o", os.devnull, "--verify-roundtrip")
    assert done.returncode == 0 and not done.stderr, done.stderr[:2000]


# BitNet has 5 KV heads.
@pytest.mark.parametrize(
    "name, options", [(name, f"tp={tp}") for name in EXPECTED for tp in ([1] if "bitnet" in name else [1, 2])]
)
def test_no_report_is_provisional(name, options):
    assert not validate(venn(find(name), options))["provisional"]
    for form in ("md", "html"):
        assert "provisional" not in page(find(name), options, form=form).split("<h1")[-1][:300].lower()


def test_the_text_config_overrides_the_wrappers_class():
    # The wrapper's class is that of a dense Mistral, but the text config has experts and latent attention.
    small = sizes(SHARED / "recent/mistralai--Mistral-Small-4-119B-2603", "device=rtx-4090")
    assert (small["parameters"], small["kv_bytes_per_token"], small["fits"]) == (118972826624, 23040, False)
