# RUN: %pytest %s
"""What a script found in a frozen report, it still finds, and a frozen Venn still serves as a baseline."""

import json
import os
import subprocess

import pytest
from frozen import FROZEN
from harness import report, run, validate
from tracing import in_turn, kineto

VENN = "device=device.toml rows=2 modes=multi_seq"
CURRENT = {
    "venn": lambda: report("venn-report", "checkpoint", f"{VENN} against=product.mlir"),
    "matrix": lambda: report("rlx-matrix-report", "checkpoint", "devices=device.toml"),
    "model": lambda: report("rlx-model-report", "checkpoint", "device=device.toml"),
    "serve": lambda: report("rlx-serve-report", "checkpoint", "device=device.toml concurrency=2 tp=1"),
    "cones": lambda: report("rlx-cone-report", "checkpoint", "top=1 min-count=1"),
    "dispatch": lambda: report("rlx-dispatch-report", "product.mlir", "cache=tuning.tsv"),
    "profile": lambda: report("rlx-profile-report", "product.mlir", f"trace={TRACE} metadata=bundle/metadata.json"),
    "emulation": lambda: json.loads(subprocess.check_output(["rlx-emulate", "product.mlir"])),
}
TRACE = kineto(in_turn(3 * [("tiled_f32_f32_16x64x32", 5), ("other", 1)]))
BASELINE = "baseline=reports/venn.json"


@pytest.fixture(autouse=True)
def among_the_samples(monkeypatch):
    monkeypatch.chdir(FROZEN)


def list_keys(value, path=""):
    """The path and the type of each value, whichever item of a list it is in."""
    if isinstance(value, dict):
        return {key for name, member in value.items() for key in list_keys(member, f"{path}.{name}")} | {(path, dict)}
    if isinstance(value, list):
        return {key for item in value for key in list_keys(item, f"{path}[]")} | {(path, list)}
    return {(path, float if type(value) is int else type(value))}


def test_each_frozen_report_is_compared():
    assert set(CURRENT) == {path.stem for path in (FROZEN / "reports").iterdir()}


@pytest.mark.parametrize("name", CURRENT)
def test_report_keeps_its_keys_and_types(name):
    current = CURRENT[name]()
    frozen = validate(json.loads((FROZEN / f"reports/{name}.json").read_text()))
    assert current["schema"] == frozen["schema"]
    assert not list_keys(frozen) - list_keys(current)


def gate(options):
    return run("checkpoint", "-o", os.devnull, f"--venn-report=output=- format=json {VENN} {options}")


def test_frozen_baseline_excuses_only_what_it_holds():
    assert gate("fail-on=missing").returncode == 1 and gate(f"fail-on=missing {BASELINE}").returncode == 0
    assert gate(f"fail-on=missing {BASELINE} precision=attn.q:fp8/tensor").returncode == 1


def test_changes_since_the_frozen_baseline_are_listed():
    changes = json.loads(gate(f"{BASELINE} enable=norms").stdout)["changes"]
    changed = {change["site"]: (change["before"]["outcome"], change["after"]["outcome"]) for change in changes}
    norms = ["attn.norm", "attn.q_norm", "attn.k_norm", "ffn.norm", "head.final_norm"]
    assert {site: pair for site, pair in changed.items() if pair[0] != pair[1]} == dict.fromkeys(
        norms, ("off_by_default", "native")
    )
