# RUN: %pytest %s
"""A layer includes only the layers before it in lib/CMakeLists.txt."""

import re

import pytest
from harness import ROOT

LAYERS = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "lib/CMakeLists.txt").read_text())
WITHOUT_MLIR = {layer for layer in LAYERS if "NO_MLIR" in (ROOT / "lib" / layer / "CMakeLists.txt").read_text()}


def violations(layer, text):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for path in re.findall(r'^\s*#?\s*include\s*["<](.*?)[">]', text, re.MULTILINE):
        parts = path.split("/")
        named = parts[1] if parts[0] == "Rlx" else parts[0]
        above = named in LAYERS and named not in allowed
        if above or ".." in parts or (parts[0] == "mlir" and layer in WITHOUT_MLIR):
            yield path


def test_lowest_layers_need_no_mlir():
    assert {"Support", "Catalog"} <= WITHOUT_MLIR


@pytest.mark.parametrize(
    "planted", ['"Rlx/Analysis/Cost.h"', '"Import/Config/Config.h"', "<mlir/IR/Value.h>", '"../Import/Config.h"']
)
def test_planted_violation_is_found(planted):
    assert list(violations("Catalog", f"#include {planted}"))


@pytest.mark.parametrize("folder", ["lib", "include/Rlx"])
def test_every_folder_is_a_layer(folder):
    assert {entry.name for entry in (ROOT / folder).iterdir() if entry.is_dir()} <= set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_includes_nothing_above_it(layer):
    for folder in [ROOT / "lib", ROOT / "include/Rlx"]:
        for file in (folder / layer).rglob("*"):
            if file.suffix in {".h", ".cpp", ".td"}:
                found = list(violations(layer, file.read_text()))
                assert not found, f"{file} may not include {found}"
