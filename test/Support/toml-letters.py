# RUN: %python %s
"""Letters beyond ASCII read as Python reads them, wherever the parser looks for white space."""

import tomllib

from harness import TINY, checkpoint, refusal, saved, venn

TOP = 'schema = "rlx.library/1"\nversion = "1"\n'
# One of each range that the parser's tables split Unicode into.
LETTERS = [letter for letter in map(chr, range(0xE9, 0x11000, 0x100)) if letter.isalpha()]
model = checkpoint(TINY)

text = TOP + 'name = """' + "".join(f"\\\n  {letter}" for letter in LETTERS) + '"""\n'
assert venn(model, f"library={saved(text, 'kernels.toml')}")["library"]["name"] == tomllib.loads(text)["name"]

for line in ['name é= "l"', "name = ж", "name = 1あ", 'name = "l" ﺏ', "λ = 1"]:
    error = refusal(model, f"--venn-report=output=- library={saved(TOP + line, 'kernels.toml')}")
    assert "kernels.toml:3:" in error and "invalid TOML" in error, error
