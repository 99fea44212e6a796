# RUN: %pytest %s
"""An option is honoured, or else it is refused or warned of, by every pass alike."""

import json
import os

import pytest
from harness import TINY, checkpoint, refusal, run, saved, venn

SIZES = {"num_hidden_layers": 3, "head_dim": 64, "moe_intermediate_size": 64, "n_routed_experts": 8}
DRAFTING = TINY | SIZES | {"model_type": "glm4_moe", "num_experts_per_tok": 2, "num_nextn_predict_layers": 1}


def warnings(model, argument):
    done = run(model, "-o", os.devnull, argument)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if "warning: " in line]


def test_the_draft_is_what_is_compiled(tmp_path):
    run(checkpoint(DRAFTING), "-o", os.devnull, f"--rlx-compile=modes=draft output={tmp_path}", check=True)
    launches = json.loads((tmp_path / "bundle.json").read_text())["launches"]
    # The draft's one layer is numbered after the model's three.
    assert {launch["layer"] for launch in launches} - {None} == {3}
    assert any("mtp.fc" in launch["sites"] for launch in launches)


def test_the_draft_is_what_is_dispatched():
    main, draft = run(checkpoint(DRAFTING), "--rlx-dispatch=modes=draft", check=True).stdout.split("func.func @draft")
    assert "rlx.route" in draft and "rlx.route" not in main


@pytest.mark.parametrize(
    "flag",
    ["rlx-fuse", "rlx-dispatch", "rlx-compile", "rlx-kernel-diagram", "rlx-dispatch-report", "rlx-cone-report"]
    + ["rlx-profile-report", "venn-report"],
)
def test_a_model_without_a_draft_is_refused(tmp_path, flag):
    output = "" if flag in ("rlx-fuse", "rlx-dispatch") else f"output={tmp_path}/out"
    assert "no draft" in refusal(checkpoint(TINY), f"--{flag}=modes=draft {output}")


@pytest.mark.parametrize("flag", ["rlx-dispatch", "rlx-compile", "rlx-kernel-diagram", "rlx-dispatch-report"])
def test_a_tuning_cache_that_does_not_exist_is_warned_of(tmp_path, flag):
    output = "" if flag == "rlx-dispatch" else f"output={tmp_path}/out"
    [warning] = warnings(checkpoint(TINY), f"--{flag}=cache={tmp_path}/typo.tsv {output}")
    assert "tuning cache is ignored" in warning and "typo.tsv" in warning


def test_only_an_unusable_tuning_cache_is_warned_of(tmp_path):
    paths = [tmp_path, saved("# rlx gpu dispatch tuning cache v999\n"), os.devnull, saved("")]
    assert [len(warnings(checkpoint(TINY), f"--rlx-dispatch=cache={path}")) for path in paths] == [1, 1, 0, 0]


@pytest.mark.parametrize("flag", ["venn-report", "rlx-dispatch", "rlx-fuse", "rlx-cone-report"])
def test_tokens_for_a_mode_that_is_left_out_are_warned_of(flag):
    [warning] = warnings(checkpoint(TINY), f"--{flag}=modes=decode prefill-rows=8")
    assert "'prefill-rows' has no effect" in warning


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ("context=512", "The baseline has context=4096 where this report has context=512"),
        ("tp=2", "The baseline has tp=1 where this report has tp=2"),
        ("enable=aiter", "The baseline has enable= where this report has enable=aiter"),
        ("kv-dtype=fp8", "The baseline has kv-dtype=bf16 where this report has kv-dtype=fp8"),
        ("", None),
    ],
)
def test_a_baseline_from_another_set_up_is_noted(options, note):
    model = checkpoint(TINY)
    baseline = saved(json.dumps(venn(model, "device=mi300x")), "baseline.json")
    options = f"device=mi300x baseline={baseline} {options}"
    notes = [it for it in venn(model, options)["assumptions"] if it.startswith("The baseline")]
    assert [it.split(",")[0] for it in notes] == ([note] if note else [])
    assert len(warnings(model, f"--venn-report=output=- {options}")) == len(notes)


def test_a_gate_can_fail_a_model_that_does_not_fit():
    """Its weights take 3.4 MB."""
    model = checkpoint(TINY)
    assert "will not start" in refusal(model, "--venn-report=output=- fail-on=blocked memory-gb=0.003")
    assert warnings(model, "--venn-report=output=- fail-on=blocked") == []


def test_architecture_files_that_extend_each_other_are_named_as_such():
    model = checkpoint(TINY | {"model_type": "mine"})
    for name, parent in [("mine", "other"), ("other", "mine")]:
        (model / f"{name}.toml").write_text(f'schema = "rlx.architecture/1"\nextends = "{parent}"\n')
    assert "the files extend each other" in refusal(model)
