# RUN: %pytest %s
"""The option `sites` compiles one instance of each site, and says what it takes and gives."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from harness import EXAMPLES, SCRATCH, TINY, checkpoint, refusal, run, saved, validate

LLAMA = checkpoint(TINY | {"num_hidden_layers": 3})


def compile_sites(model, options):
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    done = run(model, "-o", os.devnull, f"--rlx-compile=output={folder} {options}")
    assert done.returncode == 0, done.stderr
    return folder, validate(json.loads((folder / "bundle.json").read_text()))


def describe(bundle, entry):
    """Its inputs with their sources, and its outputs."""
    names = [buffer["name"] for buffer in bundle["buffers"]]
    return [(names[it["buffer"]], it["from"]) for it in entry["inputs"]], [names[it] for it in entry["outputs"]]


def list_layers(bundle):
    return [[own["layer"] for own in entry["layers"]] for entry in bundle["entries"]]


def test_one_site_stands_for_all_its_layers():
    _, bundle = compile_sites(LLAMA, "sites=ffn.down rows=1")
    assert [(it["name"], it["kind"], it["shape"]) for it in bundle["buffers"]] == [
        ("ffn.down@0.input", "input", [1, 512]),
        ("model.layers.0.mlp.down_proj", "weight", [256, 512]),
        ("ffn.down@0", "output", [1, 256]),
    ]
    (entry,) = bundle["entries"]
    assert entry["launches"] == [0, len(bundle["launches"])]
    assert entry["layers"] == [{"layer": it, "weights": [f"model.layers.{it}.mlp.down_proj"]} for it in range(3)]


def test_sites_of_a_layer_are_fused_and_only_their_boundary_shows():
    _, bundle = compile_sites(LLAMA, "sites=ffn.*@1 rows=1")
    assert describe(bundle, bundle["entries"][0]) == ([("ffn.norm@1.input", "attn.add")], ["ffn.add@1"])
    assert list_layers(bundle) == [[1]] and len(bundle["launches"]) == 2


def test_a_cache_keeps_its_name_when_its_writer_is_left_out():
    _, bundle = compile_sites(LLAMA, "sites=attn.attend@2 rows=1")
    assert [it["name"] for it in bundle["buffers"] if it["kind"] == "cache"] == ["arg4.keys", "arg4.values"]


def test_a_piece_of_a_result_that_other_sites_read_is_an_output():
    _, bundle = compile_sites(checkpoint(TINY | {"model_type": "phi3"}), "sites=attn.qkv,attn.rope rows=1")
    widths = sorted(bundle["buffers"][it]["shape"][1] for it in bundle["entries"][0]["outputs"])
    assert widths == [128, 128, 256]


def test_a_quantized_input_has_its_scales():
    _, bundle = compile_sites(EXAMPLES / "qwen3-32b-fp8", "sites=attn.o rows=1")
    inputs, _ = describe(bundle, bundle["entries"][0])
    assert [name for name, _ in inputs] == ["attn.o@0.input", "attn.o@0.input.scales"]


def test_layers_that_differ_are_entries_that_start_on_their_own():
    gemma = TINY | {"model_type": "gemma2", "num_hidden_layers": 4, "head_dim": 64, "sliding_window": 8}
    _, bundle = compile_sites(checkpoint(gemma), "sites=attn.attend,attn.o rows=1 context=64")
    assert list_layers(bundle) == [[0, 2], [1, 3]]
    for entry in bundle["entries"]:
        own = bundle["launches"][slice(*entry["launches"])]
        assert {it["layer"] for it in own} == {entry["layers"][0]["layer"]}
        assert [it.get("dependent", False) for it in own[:2]] == [False, True]


def test_sites_that_others_run_between_are_entries():
    _, bundle = compile_sites(LLAMA, "sites=attn.[qkvo],ffn.down rows=1")
    assert [(it["name"], describe(bundle, it)[1]) for it in bundle["entries"]] == [
        ("attn.q", ["attn.q@0", "attn.k@0", "attn.v@0"]),
        ("attn.o", ["attn.o@0"]),
        ("ffn.down", ["ffn.down@0"]),
    ]
    assert list_layers(bundle) == [[0, 1, 2]] * 3


def test_blocks_outside_the_layers_are_entries():
    _, bundle = compile_sites(LLAMA, "sites=* max-rows=8")
    assert [it["name"] for it in bundle["entries"]] == ["embed", "layer0", "head"]
    assert describe(bundle, bundle["entries"][0]) == ([("arg0", None)], ["embed.lookup"])


def test_lowering_first_gives_the_same_bundle():
    lowered = run(LLAMA, "--rlx-lower=sites=ffn.* rows=1 stop-after=llvm")
    assert lowered.returncode == 0, lowered.stderr
    path = saved(lowered.stdout, "lowered.mlir")
    assert compile_sites(path, "")[1] == compile_sites(LLAMA, "sites=ffn.* rows=1")[1]
    assert "need the model's ops" in refusal(path, f"--rlx-compile=sites=attn.o output={path.parent}")


def test_metal_has_entries_and_no_header():
    folder, bundle = compile_sites(LLAMA, "sites=attn.o rows=1 device=m4-max")
    assert bundle["entries"] and "header" not in bundle and not list(folder.glob("*.h"))


def test_only_a_bundle_s_own_header_is_replaced(tmp_path):
    (tmp_path / "bundle.h").write_text("mine")
    options = f"--rlx-compile=sites=attn.o output={tmp_path}"
    assert "bundle.h: error: cannot write: this file is not part of a bundle" in refusal(LLAMA, options).replace(
        ":0:0", ""
    )
    (tmp_path / "bundle.h").unlink()
    for device, has_header in [("h100", True), ("mi300x", True), ("m4-max", False)]:
        assert run(LLAMA, "-o", os.devnull, f"{options} device={device}").returncode == 0
        assert (tmp_path / "bundle.h").exists() == has_header


@pytest.mark.parametrize(
    "options, message",
    [
        ("sites=attn.o,mlp.*", "option 'sites': unknown site 'mlp.*'; choose from: embed.lookup, attn.norm, attn.q,"),
        ("sites=attn.o@3", "option 'sites': no site of layer 3 matches 'attn.o'"),
        ("sites=attn.o@last", "option 'sites': expected a layer's number after the @ of 'attn.o@last'"),
        ("sites=attn.[", "option 'sites': invalid glob pattern"),
        ("prefix=2x", "option 'prefix': expected a letter"),
    ],
)
def test_bad_options(tmp_path, options, message):
    assert message in refusal(LLAMA, f"--rlx-compile=output={tmp_path} {options}")
