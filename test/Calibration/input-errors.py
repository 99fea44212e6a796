# RUN: %pytest %s
"""rlx-calibrate refuses a faulty command, table or calibration, and names the place."""

import pytest
from calibrating import DECODE, EXPERTS, GEMM, fault, table
from cases import named
from frozen import FROZEN
from harness import saved

FAULTS = {
    "more-kv-heads-than-heads": (
        DECODE,
        (1, 2, 4, 64, 0, "bf16", 16),
        "table.csv:2:5: kv_heads: expected at most q_heads",
    ),
    "more-ranks-than-experts": (
        EXPERTS,
        ("bf16", 1, 64, 64, 2, 8, 1, 9, "balanced"),
        "table.csv:2:20: ep: expected at most experts",
    ),
    "predicted-already": (f"{GEMM},predicted_us", ("bf16", 1, 64, 64, 5), "has a column predicted_us already"),
}


@pytest.mark.parametrize("header, row, words", named(FAULTS))
def test_faulty_table_is_refused(header, row, words):
    assert words in fault("predict", "--device=b200", table(header, [row]))


def test_missing_subcommand_is_refused():
    assert "expected 'fit' or 'predict'" in fault()


def test_term_without_a_scale_is_refused():
    text = (FROZEN / "calibration.toml").read_text().replace("{ scale = 2 }", "{}")
    error = fault("predict", "--device=b200", f"--calibration={saved(text, 'c.toml')}", table(GEMM, []))
    assert "c.toml:14:" in error and "terms.launch.scale: missing; expected a number" in error, error
