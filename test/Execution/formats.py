# REQUIRES: slow
# RUN: %pytest %s
"""Every code of every format, as each quantizer packs it, against decoders written from the definitions."""

import json
import math
import random
import struct
from statistics import NormalDist

import gguf
import numpy as np
import pytest
from cases import named
from harness import TINY, checkpoint, saved
from products import BLOCKS
from running import distance, logits, pack, rlx_run, safetensors

ROWS, WIDTH = 32, 256


def minifloat(code, exponent_bits, mantissa_bits):
    sign = -1 if code >> (exponent_bits + mantissa_bits) else 1
    exponent, mantissa = divmod(code % 2 ** (exponent_bits + mantissa_bits), 2**mantissa_bits)
    return (
        sign * ((exponent > 0) + mantissa / 2**mantissa_bits) * 2.0 ** (max(exponent, 1) - 2 ** (exponent_bits - 1) + 1)
    )


E4M3 = {code: minifloat(code, 4, 3) for code in range(256) if code % 128 != 127}
E5M2 = {code: struct.unpack("<e", bytes([0, code]))[0] for code in range(256) if code % 128 < 124}
E2M1 = {code: minifloat(code, 2, 1) for code in range(16)}
# QLoRA's quantiles, and the code book that bitsandbytes calls FP4.
QUANTILES = [
    NormalDist().inv_cdf(0.5 + side * 0.4677083 * i / n) for side, n in ((-1, 7), (1, 8)) for i in range(n + 1)
]
NF4 = dict(enumerate(sorted({value / QUANTILES[-1] for value in QUANTILES})))
FP4 = dict(enumerate(sign * value / 12 for sign in (1, -1) for value in (0, 0.0625, 8, 12, 4, 6, 2, 3)))


def stream(rows, bits):
    return b"".join(
        sum(c << bits * i for i, c in enumerate(row)).to_bytes(len(row) * bits // 8, "little") for row in rows
    )


def transpose(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def words_down(rows, bits):
    """Each row as a stream of words, which then becomes a column."""
    words = [struct.unpack(f"<{len(row) * bits // 32}I", stream([row], bits)) for row in rows]
    return "I32", [len(words[0]), len(rows)], pack("I", [word for line in transpose(words) for word in line])


def words_along(rows, bits, dtype="I32"):
    return dtype, [len(rows), len(rows[0]) * bits // 32], stream(rows, bits)


def awq(rows):
    return words_along(
        [[row[i + j] for i in range(0, len(row), 8) for j in (0, 2, 4, 6, 1, 3, 5, 7)] for row in rows], 4
    )


def floats(rows, dtype="F32"):
    return dtype, [len(rows), len(rows[0])], pack({"F32": "f", "F16": "e"}[dtype], [x for row in rows for x in row])


@pytest.fixture
def rng():
    return random.Random(0)


def codes_of(rng, table, rows=ROWS, width=WIDTH):
    """Each code at least once."""
    codes = rng.sample(list(table) * math.ceil(rows * width / len(table)), rows * width)
    assert rows * width < 8 * len(table) or set(codes) == set(table)
    return [codes[row * width : (row + 1) * width] for row in range(rows)]


def scales_of(rng, rows, groups):
    return [[rng.randint(1, 64) / 32 for _ in range(groups)] for _ in range(rows)]


def prepare(spelling, tensors, after="", result="%rows"):
    """A graph whose logits are the rows of one weight. `tensors` are {(role, name): tensor}."""
    folder = checkpoint(TINY)
    (folder / "model.safetensors").write_bytes(safetensors({name: data for (_, name), data in tensors.items()}))
    stored = ", ".join(f'#rlx.tensor<{role} "{name}">' for role, name in tensors)
    graph = f"""
        !t = tensor<?x{WIDTH}xf32>
        !w = !rlx.weight<{ROWS}x{WIDTH}, {spelling}>
        func.func @main(%tokens: tensor<?xi32>, %batch: !rlx.batch) -> !t {{
          %w = rlx.param "m" {{stored = [{stored}]}} : !w
          %rows = rlx.embed %tokens, %w : (tensor<?xi32>, !w) -> !t
          {after}
          %logits = rlx.last_token {result}, %batch : !t -> !t
          return %logits : !t
        }}"""
    return folder, f"--ir={saved(graph, 'model.mlir')}"


def check(spelling, decode, tolerance=0, **tensors):
    folder, ir = prepare(spelling, {(role, f"m.{name}"): data for role, (name, data) in tensors.items()})
    for r, row in enumerate(logits(folder, [range(ROWS)], ir)):
        for c, value in enumerate(row):
            assert math.isclose(value, decode(r, c), rel_tol=tolerance), (spelling, r, c, value, decode(r, c))


@pytest.mark.parametrize(
    "name, dtype, table",
    named(
        {
            "e4m3": ("fp8", "F8_E4M3", E4M3),
            "e5m2": ("fp8e5m2", "F8_E5M2", E5M2),
        }
    ),
)
def test_fp8_in_blocks(rng, name, dtype, table):
    codes, scales = codes_of(rng, table), scales_of(rng, 3, 3)
    values = "weight", (dtype, [ROWS, WIDTH], stream(codes, 8))
    check(
        f"{name}<block = 12x96>",
        lambda r, c: table[codes[r][c]] * scales[r // 12][c // 96],
        values=values,
        scales=("weight_scale_inv", floats(scales)),
    )


def test_fp8_with_one_scale(rng):
    codes = codes_of(rng, E5M2)
    values = "weight", ("F8_E5M2", [ROWS, WIDTH], stream(codes, 8))
    check("fp8e5m2<tensor>", lambda r, c: E5M2[codes[r][c]] / 2, values=values, scales=("s", floats([[0.5]])))


@pytest.mark.parametrize(
    "name, bits, table",
    named(
        {
            "mxfp4": ("mxfp4", 4, E2M1),
            "mxfp8": ("mxfp8", 8, {0x08: 2**-6, 0xB8: -1}),
        }
    ),
)
def test_microscaling(rng, name, bits, table):
    codes = codes_of(rng, table)
    # Each exponent but the highest, where the products overflow.
    exponents = [[min(8 * r + g, 252 if bits == 4 else 254) for g in range(8)] for r in range(ROWS)]
    check(
        f"{name}<group = 32>",
        lambda r, c: table[codes[r][c]] * 2.0 ** (exponents[r][c // 32] - 127),
        values=("blocks", ("U8", [ROWS, 8, 4 * bits], stream(codes, bits))),
        scales=("scales", ("U8", [ROWS, 8], stream(exponents, 8))),
    )


@pytest.mark.parametrize("name, factor", (("weight_scale_2", 4), ("weight_global_scale", 1 / 4)))
def test_nvfp4(rng, name, factor):
    codes, scales = codes_of(rng, E2M1), codes_of(rng, E4M3, ROWS, 16)
    check(
        "nvfp4<group = 16>",
        lambda r, c: E2M1[codes[r][c]] * E4M3[scales[r][c // 16]] * factor,
        values=("weight", ("U8", [ROWS, WIDTH // 2], stream(codes, 4))),
        scales=("weight_scale", ("F8_E4M3", [ROWS, 16], stream(scales, 8))),
        global_scale=(name, floats([[4.0]])),
    )


@pytest.mark.parametrize(
    "name, table",
    named(
        {
            "nf4": ("nf4", NF4),
            "fp4": ("fp4", FP4),
        }
    ),
)
def test_bitsandbytes_code_book(rng, name, table):
    codes, scales = codes_of(rng, E2M1), scales_of(rng, ROWS, 4)
    check(
        f"{name}<group = 64>",
        lambda r, c: table[codes[r][c]] * scales[r][c // 64],
        1e-5,
        values=(
            "weight",
            ("U8", [ROWS * WIDTH // 2, 1], stream([[row[c ^ 1] for c in range(WIDTH)] for row in codes], 4)),
        ),
        scales=("weight.absmax", floats([[x for row in scales for x in row]])),
    )


@pytest.mark.parametrize("name", BLOCKS)
def test_gguf_blocks_are_decoded_as_by_the_gguf_package(rng, name):
    kind = gguf.GGMLQuantizationType[name.upper()]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    rows = []
    # Any bytes will do, unless they make a scale that is not finite.
    while len(rows) < ROWS:
        row = np.frombuffer(rng.randbytes(WIDTH // values * size), np.uint8)
        with np.errstate(invalid="ignore"):
            rows += [row] * bool(np.isfinite(gguf.dequantize(row, kind)).all())
    blocks = np.stack(rows)
    expected = gguf.dequantize(blocks, kind)
    check(name, lambda r, c: expected[r, c], values=("weight", ("U8", blocks.shape, blocks.tobytes())))


@pytest.mark.parametrize("name, exponent_bits", (("mxfp6e2m3", 2), ("mxfp6e3m2", 3)))
def test_mxfp6(rng, name, exponent_bits):
    codes, exponents = codes_of(rng, range(64)), codes_of(rng, range(120, 136), ROWS, 8)
    check(
        f"{name}<group = 32>",
        lambda r, c: minifloat(codes[r][c], exponent_bits, 5 - exponent_bits) * 2.0 ** (exponents[r][c // 32] - 127),
        values=("weight", ("U8", [ROWS, WIDTH * 6 // 8], stream(codes, 6))),
        scales=("scales", ("U8", [ROWS, 8], stream(exponents, 8))),
    )


class Integers:
    """A weight of integers in groups of 64, and what it decodes to."""

    def __init__(self, rng, bits):
        self.codes, self.zeros = codes_of(rng, range(2**bits)), codes_of(rng, range(2**bits), ROWS, 4)
        self.scales, self.half = scales_of(rng, ROWS, 4), 2 ** (bits - 1)
        self.by_row = "scales", floats(self.scales)
        self.by_column = "scales", floats(transpose(self.scales), "F16")

    def symmetric(self, r, c):
        return (self.codes[r][c] - self.half) * self.scales[r][c // 64]

    def asymmetric(self, r, c):
        return (self.codes[r][c] - self.zeros[r][c // 64]) * self.scales[r][c // 64]


@pytest.mark.parametrize("bits", [2, 3, 4, 5, 6, 8])
def test_mlx_integers_with_offsets(rng, bits):
    w, offsets = Integers(rng, bits), scales_of(rng, ROWS, 4)
    check(
        f"int{bits}<group = 64, zero = offset>",
        lambda r, c: w.codes[r][c] * w.scales[r][c // 64] + offsets[r][c // 64],
        values=("weight", words_along(w.codes, bits, "U32")),
        scales=w.by_row,
        zeros=("biases", floats(offsets)),
    )


@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_gptq_integers(rng, bits):
    w = Integers(rng, bits)
    gptq = {"values": ("qweight", words_down(w.codes, bits)), "scales": w.by_column}
    lowered = [[(zero - 1) % 2**bits for zero in row] for row in transpose(w.zeros)]
    check(f"int{bits}<group = 64>", w.symmetric, **gptq)
    check(f"int{bits}<group = 64, zero = packed>", w.asymmetric, **gptq, zeros=("qzeros", words_along(lowered, bits)))


@pytest.mark.parametrize("bits", [4, 8])
def test_compressed_tensors_integers(rng, bits):
    w = Integers(rng, bits)
    packed = {"values": ("weight_packed", words_along(w.codes, bits)), "scales": w.by_row}
    check(f"int{bits}<group = 64>", w.symmetric, **packed)
    check(
        f"int{bits}<group = 64, zero = packed>",
        w.asymmetric,
        **packed,
        zeros=("zp", words_down(transpose(w.zeros), bits)),
    )


def test_awq_integers(rng):
    w = Integers(rng, 4)
    values, points = ("qweight", awq(transpose(w.codes))), ("qzeros", awq(transpose(w.zeros)))
    check("int4<group = 64, zero = packed>", w.asymmetric, values=values, scales=w.by_column, zeros=points)


def test_signed_bytes(rng):
    w = Integers(rng, 8)
    values = "weight", ("I8", [ROWS, WIDTH], b"".join(pack("b", [code - w.half for code in row]) for row in w.codes))
    check("int8<group = 64>", w.symmetric, values=values, scales=w.by_row)
    largest = "SCB", floats([[127.0] * ROWS])
    check("int8<channel, scale = f32>", lambda r, c: w.codes[r][c] - w.half, values=values, scales=largest)


@pytest.mark.parametrize(
    "spelling, dtype, code", (("fp8", "F8_E4M3", 0x7F), ("fp8", "F8_E4M3", 0xFF), ("fp8e5m2", "F8_E5M2", 0x7D))
)
def test_nan_codes_are_reported(spelling, dtype, code):
    tensors = {("values", "w"): (dtype, [ROWS, WIDTH], bytes([code]) * ROWS * WIDTH), ("scales", "s"): floats([[1.0]])}
    assert "not numbers" in rlx_run(*prepare(f"{spelling}<tensor>", tensors), "--tokens=0").stderr


def nearest(table, x):
    return min(table.items(), key=lambda entry: (abs(entry[1] - x), entry[0] % 2))[1]


INT8 = {code % 256: code for code in range(-128, 128)}


@pytest.mark.parametrize(
    "spelling, table, group, choose_scale",
    named(
        {
            "fp8-groups": ("fp8<group = 128>", E4M3, 128, lambda most, top: most / top),
            "fp8-tensor": ("fp8<tensor>", E4M3, "tensor", lambda most, top: most / top),
            "int8-token": ("int8<token>", INT8, WIDTH, lambda most, top: most / top),
            "nvfp4": ("nvfp4<group = 16>", E2M1, 16, lambda most, top: nearest(E4M3, most / top)),
            "mxfp4": ("mxfp4<group = 32>", E2M1, 32, lambda most, top: most and 2.0 ** (math.frexp(most)[1] - 1 - 2)),
        }
    ),
)
def test_quantizer_rounds_to_nearest_even(rng, spelling, table, group, choose_scale):
    # Sixty-fourths, among which are ties; the first of each 16 is the largest, and makes the scales exact.
    top = max(table.values())
    rows = [
        [(top if c % 16 == 0 else rng.randint(-64, 64) * top / 64) * 2.0 ** (r % 5 - 2) for c in range(WIDTH)]
        for r in range(ROWS)
    ]
    rows[1] = [0.0] * WIDTH
    identity = "[" + ",".join(json.dumps([float(i == j) for j in range(WIDTH)]) for i in range(WIDTH)) + "]"
    quantized = f"!rlx.quantized<?x{WIDTH}, {spelling}>"
    after = f"""%q = rlx.quantize %rows : (!t) -> {quantized}
        %eye = arith.constant dense<{identity}> : tensor<{WIDTH}x{WIDTH}xf32>
        %back = rlx.linear %q, %eye : ({quantized}, tensor<{WIDTH}x{WIDTH}xf32>) -> !t"""
    folder, ir = prepare("f32", {("values", "w"): floats(rows)}, after, "%back")
    for row, actual in zip(rows, logits(folder, [range(ROWS)], ir), strict=True):
        scale = choose_scale(max(abs(x) for line in (rows if group == "tensor" else [row]) for x in line), top)
        assert actual == [scale and nearest(table, x / scale) * scale for x in row]


def compare_checkpoint(rng, quantization, store):
    """How far a quantized checkpoint's logits are from those of the same model, decoded beforehand."""
    config = TINY | {"num_hidden_layers": 1, "intermediate_size": 256, "num_key_value_heads": 4, "vocab_size": 8}
    table = floats([[rng.gauss(0, 1) for _ in range(256)] for _ in range(8)])
    plain = {"model.embed_tokens.weight": table, "lm_head.weight": table}
    for norm in ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"):
        plain[f"model.{norm}.weight"] = floats([[1.0] * 256])
    packed = dict(plain)
    for module in [f"self_attn.{x}" for x in "qkvo"] + [f"mlp.{x}" for x in ("gate", "up", "down")]:
        decoded, tensors = store(rng)
        plain[f"model.layers.0.{module}_proj.weight"] = floats(decoded)
        packed |= {f"model.layers.0.{module}_proj.{name}": data for name, data in tensors.items()}
    results = []
    for extra, tensors in (({"quantization_config": quantization}, packed), ({}, plain)):
        folder = checkpoint(config | extra)
        (folder / "model.safetensors").write_bytes(safetensors(tensors))
        results.append(logits(folder, [[1, 2, 3]]))
    return distance(*results)


def store_gptq(rng):
    codes = codes_of(rng, range(16), 256, 256)
    tensors = {"qweight": words_down(codes, 4), "scales": floats([[1 / 64] * 256] * 2, "F16")}
    return [[(code - 8) / 64 for code in row] for row in codes], tensors


def store_fp8(rng):
    codes = codes_of(rng, [code for code, value in E4M3.items() if abs(value) < 2], 256, 256)
    tensors = {"weight": ("F8_E4M3", [256, 256], stream(codes, 8)), "weight_scale": floats([[1 / 8]])}
    return [[E4M3[code] / 8 for code in row] for row in codes], tensors | {"input_scale": floats([[1 / 16]])}


def test_gptq_checkpoint_equals_its_decoded_form(rng):
    assert compare_checkpoint(rng, {"quant_method": "gptq", "bits": 4, "group_size": 128}, store_gptq) < 1e-5


def test_fp8_checkpoint_is_near_its_decoded_form(rng):
    # Here the activations are rounded too.
    assert 1e-3 < compare_checkpoint(rng, {"quant_method": "fp8", "activation_scheme": "static"}, store_fp8) < 0.1


def test_fp8_takes_the_names_that_transformers_gives_its_scales(rng):
    def store(rng):
        decoded, tensors = store_fp8(rng)
        names = {"weight_scale": "weight_scale_inv", "input_scale": "activation_scale"}
        return decoded, {names.get(name, name): data for name, data in tensors.items()}

    assert 1e-3 < compare_checkpoint(rng, {"quant_method": "fp8", "activation_scheme": "static"}, store) < 0.1


@pytest.mark.parametrize("spelling", ["fp8<block = 16x128>", "fp8<block = 16x128, scale = e8m0>"])
def test_fp8_with_exponents_for_scales(rng, spelling):
    codes, exponents = codes_of(rng, E4M3), [[120, 127], [130, 125]]
    check(
        spelling,
        lambda r, c: E4M3[codes[r][c]] * 2.0 ** (exponents[r // 16][c // 128] - 127),
        values=("weight", ("F8_E4M3", [ROWS, WIDTH], stream(codes, 8))),
        scales=("scale", ("F8_E8M0", [2, 2], stream(exponents, 8))),
    )


@pytest.mark.parametrize(
    "name, tensor, cause",
    named(
        {
            "unknown-scale": ("channel_scale", floats([[2.0] * WIDTH]), "cannot be applied"),
            "low-rank-branch": ("svdquant_lora_a", floats([[1.0] * WIDTH]), "cannot be applied"),
            "bias": ("bias", floats([[1.0] * ROWS]), "is not zero"),
            "idle-bias": ("bias", floats([[0.0] * ROWS]), None),
            "zero-points": ("qzeros", words_along([[3] * ROWS] * 4, 4), "the config says are symmetric"),
            "idle-zero-points": ("qzeros", words_along([[7] * ROWS] * 4, 4), None),
        }
    ),
)
def test_no_tensor_of_a_quantized_module_is_dropped(rng, name, tensor, cause):
    w = Integers(rng, 4)
    listed = {("values", "m.qweight"): words_down(w.codes, 4), ("scales", "m.scales"): w.by_column[1]}
    folder, ir = prepare("int4<group = 64>", listed)
    stored = {name: data for (_, name), data in listed.items()} | {f"m.{name}": tensor}
    (folder / "model.safetensors").write_bytes(safetensors(stored))
    done = rlx_run(folder, ir, "--tokens=0")
    assert done.returncode == bool(cause) and (not cause or f"m.{name} " in done.stderr and cause in done.stderr)
