# REQUIRES: slow
# RUN: %pytest %s
"""A bound grows with the rows and the context, site by site. A calibrated time need not, but is never below it."""

from collections import defaultdict
from functools import cache
from itertools import pairwise

import pytest
from harness import saved, venn
from random_models import DEVICES, draw_kinds, draw_model, draw_sizes, spell

ROUNDING = 1 - 1e-12
NO_KERNELS = saved('schema = "rlx.library/1"\nname = "none"\nversion = "1"', "none.toml")


def sum_by_site(run):
    sums = defaultdict(float)
    for site in run["sites"]:
        for key in ["bytes", "flops", "time_us"]:
            sums[site["site"], key] += site[key]
    return sums


def check_growth(runs, is_strict):
    assert len(runs) > 1
    for smaller, larger in pairwise(runs):
        before, after = sum_by_site(smaller), sum_by_site(larger)
        fallen = [key for key in before if after[key] < before[key] * ROUNDING]
        assert not fallen, (fallen, [(run["mode"], run["rows"], run["context"]) for run in (smaller, larger)])
        assert larger["total_us"] > smaller["total_us"] or not is_strict


@cache
def draw(kind):
    """A model, the options and contexts of its reports, and the bound runs of each context."""
    model, rng = draw_model(kind)
    # With no kernels, no fusion or slow path of a library comes and goes.
    device = f"device={rng.choice(DEVICES)} library={NO_KERNELS}"
    rows = f"rows=1,{spell(draw_sizes(rng, 5, 4096))} verify-rows={spell(draw_sizes(rng, 3, 64))}"
    rows += f" prefill-rows={spell(draw_sizes(rng, 5, 2**17))} modes=decode,multi_seq,verify,prefill"
    contexts = draw_sizes(rng, 3, 2**20)
    reports = [venn(model, f"{device} {rows} cost=bound context={context}")["runs"] for context in contexts]
    return model, f"{device} {rows}", contexts, reports


@pytest.mark.parametrize("kind", draw_kinds())
def test_bound_grows_with_the_rows(kind):
    *_, reports = draw(kind)
    for runs in reports:
        for modes in [{"decode", "multi_seq"}, {"verify"}, {"prefill"}]:
            check_growth([run for run in runs if run["mode"] in modes], is_strict=True)


@pytest.mark.parametrize("kind", draw_kinds())
def test_bound_grows_with_the_context(kind):
    *_, reports = draw(kind)
    for runs in zip(*reports, strict=True):
        attends = [site["params"] for site in runs[0]["sites"] if site["op"] == "rlx.attention"]
        sees_all = any(not params["window"] and not params["chunk"] for params in attends)
        check_growth(runs, is_strict=sees_all and runs[0]["mode"] in ("decode", "multi_seq"))


@pytest.mark.parametrize("kind", draw_kinds())
def test_calibrated_time_is_never_below_the_bound(kind):
    model, options, contexts, reports = draw(kind)
    calibrated = venn(model, f"{options} cost=calibrated context={contexts[0]}")["runs"]
    for bound, fitted in zip(reports[0], calibrated, strict=True):
        assert fitted["total_us"] >= bound["total_us"], (fitted["mode"], fitted["rows"])
