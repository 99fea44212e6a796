# REQUIRES: oracle, hub
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""A real model, by its Hub id, as text, and as a config of transformers."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from command import complaint, output

MODEL = os.environ["RLX_REAL_MODEL"]


@pytest.fixture(scope="module")
def expected():
    script = Path(__file__).parent / "Inputs/ask_transformers.py"
    return json.loads(subprocess.check_output([os.environ["RLX_ORACLE"], script, MODEL]))


def test_an_empty_cache_gets_no_weights(expected, tmp_path):
    environment = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_ASSETS_CACHE": str(tmp_path / "assets")}
    assert "**Verdict:** It runs" in output("venn", MODEL, environment=environment)
    report = json.loads(output("model", MODEL, "--format=json", environment=environment))
    assert report["confirmed"]["parameters"] and report["parameters"] == expected["parameters"]
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 100_000


def test_a_config_of_transformers_is_a_model(expected):
    assert expected["rlx_parameters"] == [expected["parameters"]] * 2


def test_text_is_continued(expected):
    assert output("run", MODEL, "The capital of France is", "--generate=8") == expected["continued"] + "\n"


def test_an_answer_stops_at_the_end_token(expected):
    assert expected["answer_tokens"] < 30
    assert expected["rlx_answer"] == expected["answer"]
    assert output("run", MODEL, input=expected["chat"]) == expected["answer"] + "\n"


def test_what_cannot_be_run_is_named(tmp_path):
    assert "tokenizer.json: error: no such file" in complaint("run", tmp_path, "Hi")
    (tmp_path / "tokenizer.json").write_text("{")
    assert "tokenizer.json: error: cannot read" in complaint("run", tmp_path, "Hi")
    assert "expected a checkpoint" in complaint("run", tmp_path / "absent", "Hi")
    assert "the prompt is empty" in complaint("run", MODEL, "")
    assert "--generate: '-1' is out of range" in complaint("run", MODEL, "Hi", "--generate=-1")
