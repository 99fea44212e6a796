"""The manual's table of model types, from the architecture files and the lists that the tests hold RLX to."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INTRODUCTION = """# Model types

This page lists each `model_type` that RLX knows, and how far it is checked. For example, a config with `"model_type":
"falcon"` needs no file of your own, and its sizes and logits equal those of transformers. A `_text` suffix makes no
difference. For any other type, write an [architecture file](architecture-files.md).

*Sizes* are the parameter count and the KV cache bytes per token. *Logits* are those of a small model of the type with
seeded weights, for a prompt and for cached decode. The [figures page](figures.md) has the results. `./dev docs`
generates this page.

| `model_type` | What is checked | Read from |
|---|---|---|
"""
OPEN = """
## Types that RLX does not know

These are the other decoders of transformers. A report on one is [provisional](../guides/open-questions.md), or its
config is refused.

| `model_type` | Why |
|---|---|
"""
CHECKS = {
    "wrappers": "Sizes of the decoder that it holds",
    "published": "Sizes of published configs",
    "extended": "Sizes, and logits against a model written from its engine's code",
}


def tabulate_model_types() -> str:
    lists = tomllib.loads((ROOT / "test/Inputs/model-types.toml").read_text())
    checks = {kind: check for name, check in CHECKS.items() for kind in lists[name]}
    for kind, block in lists["declared"].items():
        checks[kind] = f"Sizes; its {block} is [declared](architecture-files.md#declaring-a-block)"
    rows = [
        f"| `{path.stem}` | {checks.get(path.stem, 'Sizes and logits')} "
        f"| {tomllib.loads(path.read_text())['source']} |\n"
        for path in sorted((ROOT / "data/architectures").glob("*.toml"))
        if path.stem not in ("base", "generic")
    ]
    causes = [f"| `{kind}` | {cause} |\n" for kind, cause in lists["open"].items()]
    return INTRODUCTION + "".join(rows) + OPEN + "".join(causes)
