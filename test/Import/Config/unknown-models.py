# RUN: %pytest %s
"""A model that RLX has never seen is imported from its fields, and says what it does not know."""

import os

import pytest
from harness import TINY, checkpoint, refusal, run, sites, sizes, venn


@pytest.fixture(scope="module")
def known():
    return checkpoint(TINY)


def test_an_unknown_type_is_imported_from_its_fields_with_warnings(known):
    renamed = checkpoint(TINY | {"model_type": "xverse", "novel_gate": 3, "use_rope": False})
    assert "warning: The model_type 'xverse' is unknown" in run(renamed, "-o", os.devnull).stderr
    report = venn(renamed, f"against={known}")
    assert {job["kind"] for job in report["work"]} == {"investigate"}
    assert {row["region"] for step in report["runs"] for row in step["sites"]} == {"both"}
    assert sizes(renamed)["parameters"] == sizes(known)["parameters"]
    assert "novel_gate = 3, use_rope = false" in report["target"]["warnings"][-1]


def test_its_class_can_tell_what_its_type_does_not():
    by_class = sizes(checkpoint(TINY | {"model_type": "mine", "architectures": ["Qwen3ForCausalLM"]}))
    assert by_class["parameters"] == sizes(checkpoint(TINY | {"model_type": "qwen3"}))["parameters"]


def test_unknown_layers_and_activations_are_opaque():
    strange = checkpoint(TINY | {"layer_types": ["full_attention", "hyena"], "hidden_act": "xielu"})
    found = sites(venn(strange)["runs"][0])
    for name in ("opaque.hyena", "ffn.act"):
        assert (found[name]["op"], found[name]["class"], found[name]["outcome"]) == ("rlx.opaque", "unknown", "unknown")
    top, work = run(strange, "-o", os.devnull, "--venn-report=output=-").stdout.split("\n## ")[:2]
    assert "`layer_types=hyena` (1 layer)" in top and "Layers of type 'hyena' are not understood" in work


# A file of the user's describes the type: here, Llama with a norm of 64 on each query and key head.
FILE = 'schema = "rlx.architecture/1"\nextends = "llama"\n[fixed]\nuse_qk_norm = true\n'


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A model whose type is described by a file on the search path."""
    (tmp_path / "mine.toml").write_text(FILE)
    monkeypatch.setenv("RLX_ARCHITECTURE_PATH", str(tmp_path))
    return checkpoint(TINY | {"model_type": "mine"})


def test_a_file_on_the_search_path_describes_a_type(known, mine):
    report = sizes(mine)
    assert (report["parameters"], report["model"]["warnings"]) == (sizes(known)["parameters"] + 2 * 2 * 64, [])


@pytest.mark.parametrize(
    "text, cause",
    [
        pytest.param(
            FILE.replace("llama", "lama"), "mine.toml:2:1: error: extends: unknown model type 'lama'", id="unknown-base"
        ),
        pytest.param(
            FILE.replace("true", "3"),
            "mine.toml:4:1: error: fixed.use_qk_norm: expected true or false",
            id="wrong-kind",
        ),
        pytest.param(FILE + '[modules]\nlayer = "{attn}"', "the modules name each other", id="cycle"),
        pytest.param(FILE + '[modules]\n"attn.q" = "{atn}.q"', "error: modules.atn: missing", id="unknown-module"),
    ],
)
def test_a_faulty_file_beside_the_config_comes_first_and_is_refused(mine, text, cause):
    (mine / "mine.toml").write_text(text)
    assert cause in refusal(mine)


@pytest.mark.parametrize("part", ["many models alternate", "tie_word_embeddings = false", "output_gate = true"])
def test_guesses_that_move_the_figures_are_named(part):
    said = " ".join(
        sizes(checkpoint(TINY | {"model_type": "x", "sliding_window": 8, "output_gate": True}))["assumptions"]
    )
    assert part in said


def test_a_mamba_is_known_by_its_fields():
    mamba = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "vocab_size": 100,
        "state_size": 16,
        "conv_kernel": 4,
        "expand": 2,
    }
    mamba |= {"tie_word_embeddings": True}
    guessed, stated = (sizes(checkpoint(mamba | {"model_type": kind})) for kind in ("x", "mamba"))
    assert guessed["parameters"] == stated["parameters"] and "f32 is assumed" in " ".join(guessed["assumptions"])


@pytest.mark.parametrize("packed", ("false", "true"))
def test_xielu_with_a_gate_is_opaque(tmp_path, monkeypatch, packed):
    fixed = f"[fixed]\nmlp_gated = true\nmlp_packed = {packed}\n"
    (tmp_path / "gated.toml").write_text(f'schema = "rlx.architecture/1"\nextends = "apertus"\n{fixed}')
    monkeypatch.setenv("RLX_ARCHITECTURE_PATH", str(tmp_path))
    found = sites(venn(checkpoint(TINY | {"model_type": "gated", "hidden_act": "xielu"}))["runs"][0])
    assert found["ffn.act"]["op"] == "rlx.opaque"
