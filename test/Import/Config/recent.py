# REQUIRES: shared-data, slow
# RUN: %python %s
"""Each recent config gets a report that is exact or provisional, or a refusal that names the likely keys."""

import csv

from harness import SHARED, assert_provisional, page, refusal, sizes, validate, venn

# No key of these gives a size that RLX needs.
LIKELY_KEYS = {
    "nvidia--Llama-3_3-Nemotron-Super-49B-v1": "block_configs[0].ffn.ffn_mult = 2.625",
    "mistralai--Pixtral-12B-2409": "dim = 5120",
}

rows = list(csv.DictReader((SHARED / "recent/expected.tsv").read_text().splitlines(), delimiter="\t"))
assert len(rows) >= 23
for row in rows:
    folder = SHARED / "recent" / row["folder"]
    model = folder if (folder / "config.json").exists() else folder / "params.json"
    if folder.name in LIKELY_KEYS:
        assert LIKELY_KEYS[folder.name] in refusal(model).split("these keys look like it: ")[1], folder
        continue

    counted = validate(sizes(model, "kv-dtype=bf16"))
    expected = [row["parameters"], row["kv_bytes_per_token_16bit"]]
    assert counted["provisional"] or [str(counted["parameters"]), str(counted["kv_bytes_per_token"])] == expected
    # BitNet has 5 KV heads.
    for options in ["tp=1"] if "bitnet" in folder.name else ["tp=1", "tp=2"]:
        report = validate(venn(model, options))
        assert report["provisional"] == counted["provisional"], folder
        pages = [page(model, options, form=form) for form in ("md", "html")]
        if report["provisional"]:
            assert report["verdict"] == "unknown" and report["work"][0]["kind"] == "investigate", folder
            for text in [*pages, page(model, options, "rlx-model-report")]:
                assert_provisional(text)

# The wrapper's class is that of a dense Mistral, but the text config has experts and latent attention.
small = sizes(SHARED / "recent/mistralai--Mistral-Small-4-119B-2603", "device=rtx-4090")
assert (small["parameters"], small["kv_bytes_per_token"], small["fits"]) == (118972826624, 23040, False)
