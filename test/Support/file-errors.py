# RUN: %pytest %s
"""A file that is not the text it should be is refused before it is parsed."""

import pytest
from cases import named
from frozen import FROZEN
from harness import refusal, saved

FAULTS = {
    "lone-surrogate": (b"\xff\xfe\x00\xd8a\x00", "starts as UTF-16 but is not valid"),
    "latin-1": (b'name = "caf\xe9"', "byte 11 is not text; save the file as UTF-8"),
    "zero-byte": (b"name\0", "byte 4 is not text"),
    "too-many-dots": (b"#" + b"." * (2**20 + 1), "has 1048577 dots; the limit is 1048576"),
}


@pytest.mark.parametrize("content, words", named(FAULTS))
def test_faulty_file_is_refused(content, words):
    error = refusal(FROZEN / "product.mlir", f"--venn-report=device={saved(content, 'd.toml')}")
    assert "d.toml:0:0: error: " in error and words in error, error
