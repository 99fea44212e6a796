# REQUIRES: slow
# RUN: %pytest %s
"""LLVM optimises for each chip, so each gets a look."""

import pytest
from products import emulate, linear


@pytest.mark.parametrize(
    "arch", ("sm_80", "sm_89", "sm_100", "sm_120", "sm_121", "gfx90a", "gfx950", "metal-m1", "metal-m2", "metal-m3")
)
def test_products_agree_with_the_reference(arch):
    launches = emulate(arch, [linear(2, 256, 9, "int4<group = 128>"), linear(40, 72, 70)])
    assert len(launches) == 2 and all(launches)
