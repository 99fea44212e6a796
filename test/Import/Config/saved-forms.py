# RUN: %pytest %s
"""A config as people's tools save it reads like the clean one."""

import json

import pytest
from harness import TINY, checkpoint, run

clean = json.dumps(TINY, indent=2)
forms = {
    "BOM": b"\xef\xbb\xbf" + clean.encode(),
    "CRLF": clean.replace("\n", "\r\n"),
    "UTF-16 LE": b"\xff\xfe" + clean.encode("utf-16-le"),
    "UTF-16 BE": b"\xfe\xff" + clean.encode("utf-16-be"),
    "one line": json.dumps(TINY),
    "non-finite": TINY | {"initializer_range": [float("nan"), float("inf"), float("-inf"), {"__float__": "Infinity"}]},
    "null": TINY | {"head_dim": None, "rope_scaling": None, "hidden_act": None, "quantization_config": None},
    "float": TINY | {"hidden_size": 256.0},
}


@pytest.fixture(scope="module")
def expected():
    return run(checkpoint(clean), check=True).stdout


@pytest.mark.parametrize("name", forms)
def test_a_saved_form_gives_the_same_ir(expected, name):
    assert "rlx.attention" in expected
    assert run(checkpoint(forms[name]), check=True).stdout == expected


def test_a_key_without_a_name_stands_for_no_other():
    assert "rlx.attention" in run(checkpoint(TINY | {"": 7}), check=True).stdout
