//===- NumberCodecs.cpp - Number formats, by integer ops ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "NumberCodecs.h"

#include "Rlx/Dialect/Formulas.h"
#include "Rlx/Support/Codes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rlx;

Scalar rlx::extractCode(ArrayRef<Scalar> words, int64_t index, unsigned bits) {
  int64_t at = index * bits / 32, place = index * bits % 32;
  if (bits == 32)
    return words[at];
  Scalar code = words[at] >> place;
  if (place + bits > 32)
    code = code | (words[at + 1] << (32 - place));
  return code & ((1 << bits) - 1);
}

Scalar rlx::lookUp(ArrayRef<Scalar> table, Scalar index) {
  size_t half = table.size() / 2;
  if (half == 0)
    return table[0];
  Scalar lower = lookUp(table.take_front(half), index);
  Scalar upper = lookUp(table.drop_front(half), index);
  return select((index & half) == 0, lower, upper);
}

static Scalar widenHalf(KernelBuilder &b, Scalar bits) {
  Value narrow = arith::TruncIOp::create(b, b.getI16Type(), bits);
  Value half = arith::BitcastOp::create(b, b.getF16Type(), narrow);
  return b.wrap(arith::ExtFOp::create(b, b.getF32Type(), half));
}

/// A narrow float goes into an f16, whose subnormals no GPU flushes. The same
/// ops serve the fields at one place in both halves of a word.
static Scalar decodeNarrow(KernelBuilder &b, ArrayRef<Scalar> words,
                           int64_t index, unsigned bits,
                           unsigned exponentBits) {
  constexpr int64_t both = 0x10001;
  int64_t place = index * bits % 32;
  Scalar raised = words[index * bits / 32] << (16 - bits - place % 16);
  int64_t magnitude = 0x8000 - (0x10000 >> bits);
  Scalar pair = (raised & (both * 0x8000)) |
                ((raised & (both * magnitude)) >> (5 - exponentBits));
  return widenHalf(b, pair >> (place / 16 * 16));
}

Scalar rlx::decodeFloat(KernelBuilder &b, ArrayRef<Scalar> words, int64_t index,
                        Element element) {
  switch (element) {
  case Element::F32:
    return words[index].fromBits();
  case Element::BF16:
    return (extractCode(words, index, 16) << 16).fromBits();
  case Element::F16:
    return widenHalf(b, extractCode(words, index, 16));
  case Element::FP8E5M2:
    return decodeNarrow(b, words, index, 8, 5);
  case Element::FP8:
  case Element::MXFP8:
    return decodeNarrow(b, words, index, 8, 4);
  case Element::NVFP4:
  case Element::MXFP4:
    return decodeNarrow(b, words, index, 4, 2);
  case Element::MXFP6E2M3:
    return decodeNarrow(b, extractCode(words, index, 6), 0, 6, 2);
  case Element::MXFP6E3M2:
    return decodeNarrow(b, extractCode(words, index, 6), 0, 6, 3);
  case Element::NF4:
  case Element::FP4:
    return lookUp(llvm::map_to_vector(listCodeValues(element),
                                      [&](float x) { return b.real(x); }),
                  extractCode(words, index, 4));
  case Element::E8M0:
    // Code 0 is 2^-127, which in an f32 is subnormal.
    return max(extractCode(words, index, 8) << 23, 1 << 22).fromBits();
  default:
    llvm_unreachable("not a float");
  }
}

double rlx::getDecodeFactor(Element element) {
  if (element == Element::NVFP4 || element == Element::MXFP4 ||
      element == Element::MXFP6E2M3)
    return 1 << 14;
  if (element == Element::MXFP6E3M2)
    return 1 << 12;
  return element == Element::FP8 || element == Element::MXFP8 ? 1 << 8 : 1;
}

// The field stays where it is, under the exponent that makes its lowest bit 1.
BiasedFloat rlx::decodeInteger(ArrayRef<Scalar> words, int64_t index,
                               unsigned bits, bool isSigned) {
  int64_t place = index * bits % 32;
  if (place + bits > 32)
    return decodeInteger(extractCode(words, index, bits), 0, bits, isSigned);
  int64_t low = place % 16;
  int64_t sign = isSigned ? 1 << (bits - 1) : 0;
  Scalar field = (words[index * bits / 32] >> (place - low)) &
                 (((int64_t{1} << bits) - 1) << low);
  int64_t exponent = 127 + 23 - low;
  return {(field ^ (exponent << 23 | sign << low)).fromBits(),
          static_cast<double>((1 << (23 - low)) + sign)};
}

static Scalar encodeHalf(KernelBuilder &b, Scalar value) {
  Value half = arith::TruncFOp::create(b, b.getF16Type(), value);
  Value bits = arith::BitcastOp::create(b, b.getI16Type(), half);
  return b.wrap(arith::ExtUIOp::create(b, b.getI32Type(), bits));
}

static Scalar encodeOne(KernelBuilder &b, Scalar value, Element element) {
  unsigned bits = NumberFormat{element}.getBits();
  if (element == Element::I32)
    return value;
  if (element == Element::F32)
    return value.toBits();
  if (element == Element::F16)
    return encodeHalf(b, value);
  if (element == Element::E8M0)
    return value.toBits() >> 23;
  if (element == Element::BF16) {
    Scalar wide = value.toBits();
    return select(value == value, (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16,
                  0x7FC0);
  }
  const llvm::fltSemantics *semantics = getSemantics(element);
  if (!semantics)
    return value.toInteger() & ((1 << bits) - 1);
  // `decodeNarrow`, backwards.
  unsigned exponentBits = bits - APFloat::semanticsPrecision(*semantics);
  Scalar half = encodeHalf(b, value * (1 / getDecodeFactor(element)));
  return ((half & 0x8000) | ((half << (5 - exponentBits)) & 0x7FFF)) >>
         (16 - bits);
}

static VectorType getHalvesType(Builder b, Element element) {
  return VectorType::get(2, element == Element::F16 ? Type(b.getF16Type())
                                                    : b.getBF16Type());
}

Value rlx::toHalves(KernelBuilder &b, Scalar word, Element element) {
  return vector::BitCastOp::create(b, getHalvesType(b, element),
                                   b.makeVector(word));
}

Scalar rlx::fromHalves(KernelBuilder &b, Value halves) {
  return b.getElements(vector::BitCastOp::create(
      b, VectorType::get(1, b.getI32Type()), halves))[0];
}

Scalar rlx::encodePair(KernelBuilder &b, Scalar low, Scalar high,
                       Element element) {
  if (b.target.backend != Backend::Cuda) {
    Scalar first = encodeOne(b, low, element);
    return first | (encodeOne(b, high, element) << 16);
  }
  // NVIDIA has one instruction for this.
  return fromHalves(b, arith::TruncFOp::create(b, getHalvesType(b, element),
                                               b.makeVector({low, high})));
}

KernelBuilder::Scalars rlx::encode(KernelBuilder &b, ArrayRef<Scalar> values,
                                   Element element) {
  unsigned bits = NumberFormat{element}.getBits();
  KernelBuilder::Scalars words;
  for (; bits == 16 && values.size() >= 2; values = values.drop_front(2))
    words.push_back(encodePair(b, values[0], values[1], element));
  for (auto [index, value] : llvm::enumerate(values)) {
    Scalar code = encodeOne(b, value, element);
    if (size_t place = index * bits % 32)
      words.back() = words.back() | (code << place);
    else
      words.push_back(code);
  }
  return words;
}

Scalar rlx::roundTo(KernelBuilder &b, Scalar value, Element element) {
  if (element == Element::F32 || element == Element::I32)
    return value;
  if (NumberFormat{element}.getBits() <= 8 && element != Element::E8M0)
    return roundElement(value, element);
  // The upper half of a word of bf16 is that value's f32.
  if (element == Element::BF16 && b.target.backend == Backend::Cuda)
    return encodePair(b, b.real(0), value, element).fromBits();
  return decodeFloat(b, encode(b, value, element), 0, element);
}
