# RUN: %pytest %s
"""Manifests are put together from packages and versions, start from a model, and report all of their faults."""

import json
import re
import tomllib

import pytest
from harness import EXAMPLES, ROOT, TINY, checkpoint, refusal, run, saved, sites, sizes, venn

HEADER = 'schema = "rlx.library/1"\nname = "ours"\nversion = "1"\n'
LLAMA = EXAMPLES / "llama-3.1-8b"


def library(text):
    return f"library={saved(HEADER + text, 'ours.toml')}"


def attend(options, model=LLAMA):
    return sites(venn(model, f"{options} modes=decode")["runs"][0])["attn.attend"]


@pytest.mark.parametrize(("device", "family", "choice"), [("h100-sxm", "3", "new"), ("a100-sxm", "2", "old")])
def test_a_package_is_used_in_the_manifests_order(device, family, choice):
    uses = """ordered = true
    use = [
      { from = "flash-attention", families = "flash_attention_3", choice = "small", scope = { head_dim = 64 } },
      { from = "flash-attention", families = "flash_attention_3", choice = "new", source = "pick.py:3" },
      { from = "flash-attention", families = "flash_attention_2", choice = "old", source = "pick.py:3" },
    ]
    checked = { sm_90 = ["flash_attention_3"] }"""
    site = attend(f"{library(uses)} device={device}")
    assert (site["family"], site["engine_choice"]) == (f"flash_attention_{family}", choice)
    assert site["source"][0] == "pick.py:3" and site["source"][1].endswith(" in vLLM 017e9f4")
    assert site["checked"] == (device == "h100-sxm")


def test_a_family_that_is_not_used_is_left_out():
    assert attend(library('use = [{ from = "flash-attention", families = "flash_attention_mla" }]'))["family"] is None


@pytest.mark.parametrize(
    ("name", "version"), [("vllm-cuda", "0.36.0"), ("vllm-cuda@0.36.0", "0.36.0"), ("vllm-rocm@017e9f4", "017e9f4")]
)
def test_versions(name, version):
    for options in (f"library={name}", library(f'extends = "{name}"')):
        assert version in venn(checkpoint(TINY), options)["library"]["version"]


def test_an_unknown_version_lists_the_known_ones():
    assert "0.36.0, 017e9f4" in refusal(LLAMA, "--venn-report=library=vllm-cuda@2")


@pytest.mark.parametrize("name", ["vllm-cuda", "vllm-rocm"])
def test_every_id_of_the_older_version_can_still_be_removed(name):
    older = tomllib.loads((ROOT / f"data/libraries/{name}@017e9f4.toml").read_text())
    ids = set()
    for use in older["use"]:
        if "from" in use and not use["from"].endswith("017e9f4"):
            package = tomllib.loads((ROOT / f"data/packages/{use['from']}.toml").read_text())
            entries = package.get("family", []) + package.get("fusion", [])
            ids |= {it["id"] for it in entries if it["id"] in use.get("families", [it["id"]])}
    assert len(ids) > 100
    assert (
        attend(library(f'extends = "{name}"\nremoves = {json.dumps(sorted(ids))}'), checkpoint(TINY))["family"]
        not in ids
    )


def test_a_baseline_shows_what_an_upgrade_changes(tmp_path):
    model = EXAMPLES / "qwen3-30b-a3b"
    (tmp_path / "old.json").write_text(json.dumps(venn(model, "library=vllm-cuda@017e9f4 modes=decode")))
    changes = venn(model, f"modes=decode baseline={tmp_path}/old.json")["changes"]
    # vLLM's own code says so: bf16 experts on an H100 have moved from Triton to FlashInfer.
    assert {(it["site"], it["before"]["family"], it["after"]["family"]) for it in changes} == {
        (f"moe.experts_{name}", "triton_moe", "flashinfer_cutedsl_moe") for name in ("up", "down")
    }


def test_all_faults_are_reported_at_once():
    faulty = """colour = 1
use = [{ from = "marlin", families = "marlin_int5" }]
[[family]]
id = "a"
op = "rlx.linaer"
point = [{ source = "a.cu" }]
[[family]]
id = "b"
op = "rlx.norm"
modes = "decoding"
point = [{ source = "b.cu", how = 3 }]
"""
    errors = re.findall(r"ours.toml:(\d+):\d+: error", run(LLAMA, f"--venn-report={library(faulty)}").stderr)
    assert sorted(map(int, errors)) == [4, 5, 8, 13, 14]


@pytest.mark.parametrize("name", ["llama-3.1-8b", "deepseek-v3", "nemotron-3.5-lightning"])
def test_a_starter_runs_its_model(name, tmp_path):
    sizes(EXAMPLES / name, f"starter={tmp_path}/ours.toml")
    found = venn(EXAMPLES / name, f"library={tmp_path}/ours.toml memory-gb=10000")
    assert found["verdict"] == "runs" and not found["work"]


def test_a_starter_claims_nothing_more(tmp_path):
    sizes(checkpoint(TINY), f"starter={tmp_path}/ours.toml")
    options = f"library={tmp_path}/ours.toml"
    assert attend(options, checkpoint(TINY | {"intermediate_size": 1024}))["outcome"] == "native"
    for change, param in [({"head_dim": 96}, "head_dim"), ({"model_type": "mistral", "sliding_window": 8}, "window")]:
        site = attend(options, checkpoint(TINY | change))
        assert site["outcome"] == "missing" and param in {diff["param"] for diff in site["diffs"]}


def test_a_starter_replaces_no_file():
    edited = saved("mine", "ours.toml")
    assert "exists" in refusal(LLAMA, f"--rlx-model-report=starter={edited}")
    assert edited.read_text() == "mine"
