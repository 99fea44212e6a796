# RUN: %pytest %s
"""Huge manifests give the findings and remedies that small ones do. bench/growth.py times them."""

import pytest
from harness import TINY, checkpoint, saved, sites, venn

MANY = 3000


def family(name, points, keys=""):
    head = f'[[family]]\nid = "{name}"\nop = "rlx.linear"\nsites = "head.lm_head"\n{keys}\n'
    head += 'params = { n = "compile", k = "compile" }\n'
    return head + "".join(f'[[family.point]]\nwhere = {{ {where} }}\nsource = "a.cu"\n' for where in points)


def head(*families):
    """The output projection, which has an n of 10,000 and a k of 256."""
    library = saved('schema = "rlx.library/1"\nname = "n"\nversion = "1"\n' + "".join(families), "library.toml")
    report = venn(checkpoint(TINY | {"vocab_size": 10000}), f"library={library} modes=decode rows=1")
    (site,) = (site for site in sites(report["runs"][0]).values() if site["params"].get("n") == 10000)
    return site


def remedies(site, kind):
    return [(remedy["change"], remedy["family"]) for remedy in site.get("remedies", []) if remedy["kind"] == kind]


def test_the_values_of_other_points_are_listed_once_each():
    site = head(family("f", [f"n = {10001 + i // 2}, k = 8" for i in range(2 * MANY)]))
    others = {diff["param"]: diff.get("accepted_elsewhere", []) for diff in site["diffs"]}
    assert others == {"n": [str(10001 + i) for i in range(1, MANY)], "k": []}
    assert site["outcome"] == "missing" and not remedies(site, "pad")


@pytest.mark.parametrize("step", [1, -1])
def test_the_least_padding_is_found_in_either_order(step):
    assert remedies(head(family("f", [f"n = {10001 + i}" for i in range(MANY)][::step])), "pad") == [("n=10001", "f")]


def test_a_padding_that_works_is_found_behind_many_that_do_not():
    refusing = [family(f"f{i}", [f"n = {10001 + i}, k = 8"]) for i in range(MANY)]
    site = head(*refusing, family("last", ["n = 16384"]))
    assert remedies(site, "pad") == [("n=16384", "last")]
    assert [other["family"] for other in site["also"]] == [f"f{i}" for i in range(MANY)]


def test_each_switch_that_helps_is_a_remedy():
    site = head(*(family(f"f{i}", ["k = 8" if i % 2 else "k = 256"], f'switch = "s{i:04}"') for i in range(MANY)))
    assert site["outcome"] == "off_by_default"
    assert remedies(site, "enable") == [(f"enable=s{i:04}", f"f{i}") for i in range(0, MANY, 2)]
