# RUN: %pytest %s
"""The emulator computes with narrow floats exactly as a GPU does, whatever instructions the host has."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from launching import Kernel, encode, integers, run

# The bits of the fraction, and the bias.
FORMATS = {"bfloat": (7, 127), "half": (10, 15)}


@pytest.fixture(params=("0", "1"), ids=("native", "generic"))
def any_cpu(request, monkeypatch):
    monkeypatch.setenv("RLX_GENERIC_CPU", request.param)


def decode(code, kind):
    bits, bias = FORMATS[kind]
    exponent, fraction = divmod(int(code) & 0x7FFF, 1 << bits)
    magnitude = (fraction + (exponent > 0) * 2**bits) * Fraction(2) ** (max(exponent, 1) - bias - bits)
    return -magnitude if code >> 15 else magnitude


def nearest(number, kind):
    """The code of the nearest value, found by bisection. A tie goes to the even code."""
    low, high = 0, 0x7FFF >> FORMATS[kind][0] << FORMATS[kind][0]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if decode(middle, kind) <= abs(number) else (low, middle)
    return min(low, high, key=lambda code: (abs(decode(code, kind) - abs(number)), code % 2)) | (number < 0) << 15


def apply(build, kinds, *columns):
    """Each thread applies `build` to its element of each column. The result has 4 bytes."""
    k = Kernel(None, *[None] * len(columns))
    threads = len(columns[0])
    sources = zip(kinds, k.arguments[1:], columns, strict=True)
    operands = [k.load(kind, k.own(buffer, column.nbytes // threads)) for kind, buffer, column in sources]
    k.store(build(k, *operands), k.own(k.arguments[0], 4))
    return run(k, bytes(4 * threads), *columns, threads=threads)[0]


def draw_operands(kind):
    """Ordinary values, subnormal factors and results, and sums that are a tie only after rounding to f32."""
    bits, bias = FORMATS[kind]
    rng = np.random.default_rng(0)

    def draw(low, high):
        return rng.integers(low << bits, high << bits, 64) | 1 | rng.integers(0, 2, 64) << 15

    ordinary = [draw(bias - 3, bias + 3) for _ in range(3)]
    subnormal = [draw(0, 1), draw(bias - 2, bias + 3), draw(0, 2)]
    ties = [draw(bias + 4, bias + 5), np.full(64, nearest(Fraction(3, 2), kind)), draw(0, 1) & 0x8001]
    return [np.concatenate(it).astype("<u2").reshape(-1, 2) for it in zip(ordinary, subnormal, ties, strict=True)]


@pytest.mark.parametrize("kind, suffix", (("bfloat", "bf16"), ("half", "f16")))
def test_fma_rounds_once(any_cpu, kind, suffix):
    columns, pair = draw_operands(kind), f"<2 x {kind}>"
    result = apply(lambda k, *operands: k.call(f"llvm.fma.v2{suffix}", *operands, result=pair), [pair] * 3, *columns)
    values = zip(*([decode(code, kind) for code in column.flat] for column in columns), strict=True)
    assert np.frombuffer(result, "<u2").tolist() == [nearest(a * b + c, kind) for a, b, c in values]


@pytest.mark.parametrize("kind", FORMATS)
def test_product_keeps_subnormals(any_cpu, kind):
    columns = draw_operands(kind)[:2]
    result = apply(lambda k, a, b: k.op("fmul", a, b), [f"<2 x {kind}>"] * 2, *columns)
    products = map(operator.mul, *([decode(code, kind) for code in column.flat] for column in columns))
    assert np.frombuffer(result, "<u2").tolist() == [nearest(product, kind) for product in products]


def draw_floats(kind):
    """Pairs from the subnormals of the format to beyond its range, a third of which are ties."""
    bits, bias = FORMATS[kind]
    rng = np.random.default_rng(0)
    exponents = rng.choice([-bias - 3, -bias, 0, min(bias + 1, 126)], (96, 2))
    return np.ldexp(1 + rng.integers(0, 3 << bits, (96, 2)) / (4 << bits), exponents).astype("<f4")


@pytest.mark.parametrize("kind", FORMATS)
def test_truncation_keeps_subnormals(any_cpu, kind):
    floats = draw_floats(kind)
    result = apply(lambda k, pair: k.cast("fptrunc", pair, f"<2 x {kind}>"), ["<2 x float>"], floats)
    assert np.frombuffer(result, "<u2").tolist() == [nearest(Fraction(float(it)), kind) for it in floats.flat]


def test_first_operand_of_a_packing_conversion_is_the_upper_half():
    floats = draw_floats("bfloat")
    upper, lower = floats[:, 1].copy(), floats[:, 0].copy()
    result = apply(lambda k, *both: k.nvvm("ff2bf16x2.rn", *both, result="<2 x bfloat>"), ["float"] * 2, upper, lower)
    assert np.frombuffer(result, "<u2").tolist() == [nearest(Fraction(float(it)), "bfloat") for it in floats.flat]


def test_prmt_picks_bytes_and_signs():
    selectors = np.array([0x3210, 0x7654, 0x0527, 0xBA98, 0xFFFF_C4F7], "<u4")
    result = apply(lambda k, it: k.nvvm("prmt", 0x3382_1180, 0x77E6_55C4, it, result="i32"), ["i32"], selectors)
    assert np.frombuffer(result, "<u4").tolist() == [0x3382_1180, 0x77E6_55C4, 0x8055_8277, 0x00FF_00FF, 0xFFC4_0077]


def test_ex2_flushes_subnormal_results():
    exponents = np.array([3, -126, -127, -math.inf], "<f4")
    result = apply(lambda k, it: k.nvvm("ex2.approx.ftz.f32", it, result="float"), ["float"], exponents)
    assert np.frombuffer(result, "<f4").tolist() == [8, 2**-126, 0, 0]


def multiply_fp8(chip, a, b):
    """As the CDNA 3 ISA lays them out: each lane has 8 codes along k, and 4 rows of one column of the result."""
    k = Kernel(None, None, None, attributes=f'"target-cpu"="{chip}"')
    operands = [k.load("i64", k.own(buffer, 8)) for buffer in k.arguments[:2]]
    name = "llvm.amdgcn.mfma.f32.16x16x32.fp8.fp8"
    sums = k.call(name, *operands, "<4 x float> zeroinitializer", 0, 0, 0, result="<4 x float>")
    k.store(sums, k.own(k.arguments[2], 16))
    lanes = [codes.reshape(16, 4, 8).transpose(1, 0, 2).tobytes() for codes in (a, b)]
    result = run(k, *lanes, bytes(1024), device=chip, threads=64)[2]
    return np.frombuffer(result, "<f4").reshape(4, 16, 4).transpose(0, 2, 1).reshape(16, 16)


@pytest.mark.parametrize("chip, kind, nan", (("gfx942", "e4m3fnuz", 0x80), ("gfx950", "e4m3", 0x7F)))
def test_mfma_reads_the_fp8_of_its_chip(chip, kind, nan):
    a, b = integers(16, 32, seed=1), integers(16, 32, seed=2)
    codes, expected = encode(a, kind), (a @ b.T).astype("<f4")
    codes[5, 9], expected[5] = nan, math.nan
    assert np.array_equal(multiply_fp8(chip, codes, encode(b, kind)), expected, equal_nan=True)
