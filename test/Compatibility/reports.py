# RUN: %python %s
"""What a script found in a frozen report, it still finds, and a frozen Venn still serves as a baseline."""

import json
import os
import subprocess

from frozen import FROZEN
from harness import report, run, validate
from tracing import in_turn, kineto

os.chdir(FROZEN)
VENN = "device=device.toml rows=2 modes=multi_seq"
trace = kineto(in_turn(3 * [("tiled_f32_f32_16x64x32", 5), ("other", 1)]))
emulated = subprocess.run(["rlx-emulate", "product.mlir"], capture_output=True, check=True)
CURRENT = {
    "venn": report("venn-report", "checkpoint", f"{VENN} against=product.mlir"),
    "matrix": report("rlx-matrix-report", "checkpoint", "devices=device.toml"),
    "model": report("rlx-model-report", "checkpoint", "device=device.toml"),
    "cones": report("rlx-cone-report", "checkpoint", "top=1 min-count=1"),
    "dispatch": report("rlx-dispatch-report", "product.mlir", "cache=tuning.tsv"),
    "profile": report("rlx-profile-report", "product.mlir", f"trace={trace} metadata=bundle/metadata.json"),
    "emulation": json.loads(emulated.stdout),
}


def list_keys(value, path=""):
    """The path and the type of each value, whichever item of a list it is in."""
    if isinstance(value, dict):
        return {key for name, member in value.items() for key in list_keys(member, f"{path}.{name}")} | {(path, dict)}
    if isinstance(value, list):
        return {key for item in value for key in list_keys(item, f"{path}[]")} | {(path, list)}
    return {(path, float if type(value) is int else type(value))}


assert set(CURRENT) == {path.stem for path in (FROZEN / "reports").iterdir()}
for name, current in CURRENT.items():
    frozen = validate(json.loads((FROZEN / f"reports/{name}.json").read_text()))
    assert current["schema"] == frozen["schema"]
    assert not (lost := list_keys(frozen) - list_keys(current)), (name, lost)


def gate(options):
    return run("checkpoint", "-o", os.devnull, f"--venn-report=output=- format=json {VENN} {options}")


BASELINE = "baseline=reports/venn.json"
assert gate("fail-on=missing").returncode == 1 and gate(f"fail-on=missing {BASELINE}").returncode == 0
assert gate(f"fail-on=missing {BASELINE} precision=attn.q:fp8/tensor").returncode == 1
changes = json.loads(gate(f"{BASELINE} enable=norms").stdout)["changes"]
changed = {change["site"]: (change["before"]["outcome"], change["after"]["outcome"]) for change in changes}
norms = ["attn.norm", "attn.q_norm", "attn.k_norm", "ffn.norm", "head.final_norm"]
assert {site: pair for site, pair in changed.items() if pair[0] != pair[1]} == dict.fromkeys(
    norms, ("off_by_default", "native")
)
