# RUN: %pytest %s
"""Letters beyond ASCII read as Python reads them, wherever the parser looks for white space."""

import tomllib

import pytest
from cases import named
from harness import TINY, checkpoint, refusal, saved, venn

TOP = 'schema = "rlx.library/1"\nversion = "1"\n'
# One of each range that the parser's tables split Unicode into.
LETTERS = [letter for letter in map(chr, range(0xE9, 0x11000, 0x100)) if letter.isalpha()]
MODEL = checkpoint(TINY)


def test_letters_after_a_line_continuation_are_kept():
    text = TOP + 'name = """' + "".join(f"\\\n  {letter}" for letter in LETTERS) + '"""\n'
    assert venn(MODEL, f"library={saved(text, 'kernels.toml')}")["library"]["name"] == tomllib.loads(text)["name"]


@pytest.mark.parametrize(
    "line",
    named(
        {
            "after-a-key": 'name é= "l"',
            "as-a-value": "name = ж",
            "after-a-number": "name = 1あ",
            "after-a-string": 'name = "l" ﺏ',
            "as-a-key": "λ = 1",
        }
    ),
)
def test_letter_outside_a_string_is_a_syntax_error(line):
    error = refusal(MODEL, f"--venn-report=output=- library={saved(TOP + line, 'kernels.toml')}")
    assert "kernels.toml:3:" in error and "invalid TOML" in error


def test_a_string_may_have_many_dots():
    name = "a." * 500 + "z"
    library = saved(f'{TOP}name = "{name}"', "kernels.toml")
    assert venn(checkpoint(TINY), f"library={library}")["library"]["name"] == name
