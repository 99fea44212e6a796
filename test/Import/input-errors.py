# RUN: %pytest %s
"""A model that cannot be found, listed or imported into the module is refused."""

import os

from frozen import FROZEN
from harness import TINY, checkpoint, refusal, saved


def test_model_id_outside_the_cache_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    assert "no model with this id in the Hugging Face cache" in refusal("nobody/nothing")


def test_index_without_a_weight_map_is_refused():
    error = refusal(checkpoint(TINY, **{"model.safetensors.index": {"metadata": {}}}))
    assert "index.json:1:1: " in error and "a table of tensors and their files" in error, error


def test_import_without_a_path_is_refused():
    assert "option 'path': name the model to import" in refusal(os.devnull, "--rlx-import")


def test_import_over_a_function_of_the_same_name_is_refused():
    model = FROZEN / "product.mlir"
    assert "the module has a @product" in refusal(model, f"--rlx-import=path={model}")


def test_import_of_a_dialect_that_is_not_loaded_is_refused():
    model = saved('emitc.include <"math.h">', "other.mlir")
    error = refusal(os.devnull, f"--rlx-import=path={model}")
    assert "other.mlir:" in error and "needs the emitc dialect, which is not loaded" in error, error
