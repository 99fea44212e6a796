# REQUIRES: shared-data, slow
# RUN: %pytest %s
"""The manifests agree with what the engines themselves answered, which `./dev engines` recorded."""

import os
import re
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
from harness import ROOT, SCRATCH, SHARED, report

sys.path.insert(0, str(ROOT / "utils/engines"))
from check import update_manifests
from compare import compare
from record import ENGINES, read_record
from subjects import list_subjects

SUBJECTS = list_subjects(Path(SCRATCH.name))
NVIDIA = ["a100-sxm", "h100-sxm", "b200"]


@cache
def check(name):
    engine = ENGINES[name]
    return compare(Path(os.environ["RLX_BUILD"]) / "bin/rlx-opt", read_record(engine.record_path), SUBJECTS, engine)


def assert_agrees(name, device, least, *kinds):
    agreed, asked = check(name).count(device, *kinds)
    assert asked >= 150 and agreed / asked >= least, "\n".join(check(name).disagreements)


@pytest.mark.parametrize("device", [*NVIDIA, "mi300x"])
def test_vllm_chooses_and_refuses_alike(device):
    assert_agrees("vllm", device, 0.98 if device in NVIDIA else 0.95)


@pytest.mark.parametrize("device", [*NVIDIA, "mi300x"])
@pytest.mark.parametrize(
    ("name", "kind"), [("sglang", "attention"), ("sglang", "page_tokens"), ("vllm", "page_tokens")]
)
def test_back_ends_and_pages_are_alike(name, kind, device):
    assert_agrees(name, device, 0.95, (kind,))


def test_mlx_loads_alike():
    assert_agrees("mlx", "m4-max", 0.98)


@pytest.mark.parametrize("name", ["vllm", "sglang"])
def test_only_what_the_record_confirms_is_marked_as_checked(name):
    for path, text in update_manifests(ENGINES[name], check(name)).items():
        assert path.read_text() == text, f"run ./dev engines {name} --recorded"


@pytest.mark.parametrize("name", ENGINES)
def test_the_record_is_of_the_version_that_is_built_in(name):
    for library in ENGINES[name].libraries.values():
        manifest = tomllib.loads((ROOT / f"data/libraries/{library}.toml").read_text())
        # MLX's version is that of its kernels, and the record is of mlx-lm, which loads the models.
        assert ENGINES[name].version in manifest["description" if name == "mlx" else "version"]


@cache
def list_outcomes(library, device):
    folders = [path.parent for parent in ("configs", "recent") for path in SHARED.glob(f"{parent}/*/config.json")]
    options = f"library={library} device={device} cost=bound rows=16 modes=multi_seq,prefill"
    runs = [run for folder in folders for run in report("venn-report", folder, options)["runs"]]
    return [(site["op"], site["outcome"]) for run in runs for site in run["sites"]]


SETUPS = [("vllm-cuda", "h100-sxm"), ("vllm-rocm", "mi300x"), ("sglang", "h100-sxm"), ("sglang", "mi300x")]


@pytest.mark.parametrize(("library", "device"), SETUPS)
def test_few_sites_are_unknown(library, device):
    outcomes = [outcome for _, outcome in list_outcomes(library, device)]
    print(f"{library} on {device}: {outcomes.count('unknown')} of {len(outcomes)} are unknown")
    assert outcomes.count("unknown") < 0.03 * len(outcomes)


@pytest.mark.parametrize(("library", "device"), SETUPS)
def test_every_op_of_the_real_models_has_a_verdict(library, device):
    sites = list_outcomes(library, device)
    judged = {op for op, outcome in sites if outcome != "unknown"}
    assert {op for op, _ in sites} - {"rlx.opaque", "rlx.unexplained"} == judged


@pytest.mark.parametrize("library", ["vllm-cuda", "vllm-rocm", "sglang"])
def test_every_op_in_the_manual_is_described(library):
    table = (ROOT / "docs/reference/manifest.md").read_text().split("| Op | What it is |")[1].split("\n\n")[0]
    ops = {op for line in table.splitlines()[2:] for op in re.findall(r"rlx\.\w+", line.split("|")[1])}
    manifest = tomllib.loads((ROOT / f"data/libraries/{library}.toml").read_text())
    described = {family["op"] for family in manifest["family"]}.union(manifest.get("complete", ()))
    for use in manifest["use"]:
        if "from" in use:
            package = tomllib.loads((ROOT / f"data/packages/{use['from']}.toml").read_text())
            named = use.get("families")
            described |= {it["op"] for it in package.get("family", ()) if named is None or it["id"] in named}
    # The families of other ops serve these two.
    assert ops - described == {"rlx.dense_attention", "rlx.sink_latent_attention"}
