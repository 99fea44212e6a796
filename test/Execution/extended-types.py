# REQUIRES: oracle
# RUN: %pytest %s
"""Mechanisms that transformers lacks give the logits of a PyTorch model that is written from their engines' code."""

import json

import pytest
from harness import sizes
from model_types import ask_oracle
from running import distance, logits


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    ask_oracle("Execution/Inputs/extend_models.py", folder)
    return folder


@pytest.mark.parametrize("name", ["ouro", "nemotron_nas", "longcat_ngram", "kimi_k3"])
def test_logits_agree(models, name):
    assert sizes(models / name)["open_questions"] == []
    expected = json.loads((models / name / "expected.json").read_text())
    assert distance(logits(models / name, [expected["tokens"]], "--steps=9,1"), expected["logits"]) <= 1e-4
