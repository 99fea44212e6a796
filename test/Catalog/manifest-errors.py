# RUN: %pytest %s
"""A fault in a kernel library's manifest or in a device file is reported at its key."""

import re

import pytest
from cases import named
from frozen import FROZEN
from harness import ROOT, refusal, run, saved

MODEL = FROZEN / "product.mlir"
TOP = 'schema = "rlx.library/1"\nname = "l"\nversion = "1"\n'
FAMILY = '[[family]]\nid = "f"\nop = "rlx.norm"\nparams = { kind = "runtime" }\n'
POINT = '[[family.point]]\nsource = "f.cu"\n'
EVIDENCE = FAMILY + POINT + '[[family.evidence]]\ndevice = "d"\nsource = "s"\n'
CHAIN = 'chain = ["rlx.add", "rlx.norm"]\n'


def fusion(keys, op="rlx.norm"):
    return f'[[fusion]]\nid = "f"\nop = "{op}"\n{keys}\n[[fusion.point]]\nsource = "f.cu"\n'


FAULTS = {
    "no-alternatives": (FAMILY + POINT + "where = { kind = [] }", "10:11", "expected at least one value"),
    "padded-choice": (FAMILY + POINT + "pads = { kind = 8 }", "10:10", "only a size can be padded"),
    "point-without-source": (FAMILY + "[[family.point]]", "8:1", "the file that provides this point"),
    "family-without-point": (FAMILY, "4:1", "at least one [[family.point]]"),
    "family-as-a-table": ('[family]\nid = "f"', "4:2", "expected a list"),
    "family-as-a-number": ("family = [1]", "4:11", "expected a table of keys"),
    "norm-with-scores": (FAMILY + 'materializes = "scores"\n' + POINT, "8:1", "rlx.norm has none"),
    "evidence-without-rows": (EVIDENCE, "10:1", "the batch sizes or token counts that were measured"),
    "evidence-without-value": (
        EVIDENCE.replace("runtime", "compile") + "rows = 1",
        "10:1",
        "the value at which it was measured",
    ),
    "zero-percent": (EVIDENCE + "rows = 1\npercent_of_floor = 0", "14:1", "a percentage from 0.001 to 1000"),
    "chain-of-one": (fusion('chain = ["rlx.norm"]'), "4:1", "a 'chain' of two or more ops"),
    "op-outside-the-chain": (fusion(CHAIN, "rlx.rope"), "6:1", "must be one of the chain"),
    "need-outside-the-chain": (fusion(CHAIN + 'needs = [{ op = "rlx.rope" }]'), "8:12", "must be one of the chain"),
    "fusion-with-a-family's-id": (
        FAMILY + POINT + fusion(CHAIN),
        "11:1",
        "an earlier family, fusion or rule has this id",
    ),
    "per-row-without-sites": ('[[per_row]]\nsource = "f.cu"', "4:1", 'site patterns, such as "moe.*"'),
    "empty-kernel-name": ('[[kernel]]\ncontains = ""', "5:1", "parts of the names of kernels"),
    "early-without-sites": ('[[early]]\nbefore = "moe.router"', "4:1", 'site patterns, such as "moe.shared_*"'),
}


@pytest.mark.parametrize("text, place, words", named(FAULTS))
def test_faulty_manifest_is_refused(text, place, words):
    error = refusal(MODEL, f"--venn-report=library={saved(TOP + text, 'l.toml')}")
    assert f"l.toml:{place}: error: " in error and words in error, error


def test_citation_beyond_the_last_line_is_refused():
    library = saved(TOP + FAMILY + POINT.replace("f.cu", "f.cu:3"), "l.toml")
    root = saved("one\ntwo\n", "f.cu").parent
    error = refusal(MODEL, f"--venn-report=library={library} source-root={root}")
    assert "l.toml:9:1: error: " in error and "f.cu has only 2 lines" in error, error


def test_fault_of_a_built_in_manifest_is_placed_in_its_toml(tmp_path):
    error = run(MODEL, f"--venn-report=library=vllm-cuda source-root={tmp_path}").stderr
    faults = re.findall(r"<built-in>/(\S+):(\d+):\d+: error: \S+ (\S+) is not in the source-root", error)
    assert faults, error
    for file, line, cited in faults:
        assert cited.removesuffix("...") in (ROOT / "data" / file).read_text().splitlines()[int(line) - 1]


def test_negative_launch_time_is_refused():
    toy = (ROOT / "test/Inputs/toy.toml").read_text()
    device = saved(toy.replace("launch_us = 100", "launch_us = -1"), "d.toml")
    assert "launch_us: expected a number from 0 to 1e9" in refusal(MODEL, f"--venn-report=device={device}")
