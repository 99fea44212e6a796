# REQUIRES: slow
# RUN: %pytest %s
"""In a random report, the shares of a run sum to one however they are grouped, and the parts to their whole."""

from math import fsum

import pytest
from harness import assert_near, sizes, validate, venn
from random_models import DEVICES, draw_kinds, draw_model, draw_sizes, spell


@pytest.mark.parametrize("kind", draw_kinds())
def test_shares_sum_to_one(kind):
    model, rng = draw_model(kind)
    options = f"device={rng.choice(DEVICES)} cost={rng.choice(['bound', 'calibrated'])}"
    options += rng.choice(["", "", " library=rlx"]) + f" context={draw_sizes(rng, 1, 2**20)[0]}"
    options += f" rows=1,{spell(draw_sizes(rng, 2, 4096))} prefill-rows={draw_sizes(rng, 1, 2**16)[0]}"
    print(options)
    for run in validate(venn(model, options))["runs"]:
        sites = run["sites"]
        assert_near(fsum(site["share"] for site in sites), 1, 1e-9)
        assert_near(fsum(site["time_us"] for site in sites), run["total_us"], 1e-9)
        for site in sites:
            assert 0 <= site["share"] <= 1
            assert_near(site["share"] * run["total_us"], site["time_us"], 1e-9, site["site"])
        for key in ["class", "outcome"]:
            groups = run[f"share_by_{key}"]
            assert_near(fsum(groups.values()), 1, 1e-9, key)
            for name, share in groups.items():
                assert_near(fsum(site["share"] for site in sites if site[key] == name), share, 1e-9, name)


@pytest.mark.parametrize("kind", draw_kinds())
def test_sizes_of_the_sites_sum_to_the_model(kind):
    model, _ = draw_model(kind)
    report = sizes(model)
    for key in ["parameters", "active_parameters", "weight_bytes", "kv_bytes_per_sequence"]:
        assert_near(fsum(site[key] for site in report["sites"]), report[key], 1e-12, key)
