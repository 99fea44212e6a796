# RUN: %python %s
"""A layer includes only the layers before it in lib/CMakeLists.txt."""

import re

from harness import ROOT

layers = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "lib/CMakeLists.txt").read_text())
without_mlir = {layer for layer in layers if "NO_MLIR" in (ROOT / "lib" / layer / "CMakeLists.txt").read_text()}


def violations(layer, text):
    allowed = layers[: layers.index(layer) + 1]
    for path in re.findall(r'^\s*#?\s*include\s*["<](.*?)[">]', text, re.MULTILINE):
        parts = path.split("/")
        named = parts[1] if parts[0] == "Rlx" else parts[0]
        above = named in layers and named not in allowed
        if above or ".." in parts or (parts[0] == "mlir" and layer in without_mlir):
            yield path


assert {"Support", "Catalog"} <= without_mlir
for planted in ['"Rlx/Analysis/Cost.h"', '"Import/Config/Config.h"', "<mlir/IR/Value.h>", '"../Import/Config.h"']:
    assert list(violations("Catalog", f"#include {planted}")), planted

for folder in [ROOT / "lib", ROOT / "include/Rlx"]:
    assert {entry.name for entry in folder.iterdir() if entry.is_dir()} <= set(layers)
    for layer in layers:
        for file in (folder / layer).rglob("*"):
            if file.suffix in {".h", ".cpp", ".td"}:
                found = list(violations(layer, file.read_text()))
                assert not found, f"{file} may not include {found}"
