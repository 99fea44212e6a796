# REQUIRES: slow
# RUN: %python %s
"""LLVM optimises for each chip, so each gets a look."""

from products import emulate, linear

for arch in ("sm_80", "sm_89", "sm_100", "sm_120", "sm_121", "gfx90a", "gfx950", "metal-m1", "metal-m2", "metal-m3"):
    emulate(arch, [linear(2, 256, 9, "int4<group = 128>"), linear(40, 72, 70)])
