//===- PairDecoder.cpp - Decodes two values at a time ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PairDecoder.h"
#include "NumberCodecs.h"
#include "Rlx/Support/Codes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rlx;

/// Times this, a field is in both halves of a word.
static constexpr int64_t both = 0x10001;
/// The lowest bit of a bf16 is worth 2^-133, up to a value of 255 of them.
static constexpr int lowestBit = 133;

Scalar rlx::permuteBytes(KernelBuilder &b, Scalar low, Scalar high,
                         unsigned selector) {
  if (b.target.backend == Backend::Cuda)
    return b.wrap(gpu::PermuteOp::create(b, low, high, b.integer(selector)));
  // LLVM makes one v_perm_b32 of this.
  Scalar word = b.integer(0);
  for (int64_t place = 0; place < 4; ++place) {
    unsigned byte = selector >> 4 * place & 7;
    word = word | (extractCode({low, high}, byte, 8) << 8 * place);
  }
  return word;
}

PairDecoder::PairDecoder(KernelBuilder &b, const Matrix &matrix, Element half,
                         bool appliesScales, bool usesTable)
    : b(b), matrix(matrix), half(half), bits(matrix.format.getBits()),
      semantics(getSemantics(matrix.format.element)),
      appliesScales(appliesScales),
      usesTable(usesTable && bits == 4 && !isInteger() && isBF16() &&
                b.target.backend == Backend::Cuda) {
  if (isBF16() && (isInteger() || appliesScales || this->usesTable))
    headroom = 32;
  // ptxas would set a constant anew for each use, but keeps a shuffle's result.
  if (this->usesTable)
    table =
        b.wrap(gpu::ShuffleOp::create(b, b.integer(0x30201000).fromBits(), 1))
            .toBits();
  // The table holds 32 times each value.
  if (!isInteger())
    shift =
        (this->usesTable ? lowestBit - 5 : getBiasGap(*semantics)) - headroom;
}

int PairDecoder::getBiasGap(const llvm::fltSemantics &narrow) const {
  return APFloat::semanticsMinExponent(narrow) -
         APFloat::semanticsMinExponent(*getSemantics(half));
}

std::array<int64_t, 2> PairDecoder::getIndices(int64_t pair) const {
  int64_t first = usesTable ? pair / 2 * 4 + pair % 2 : pair;
  return {first, first + (usesTable ? 2 : countPairs())};
}

Scalar PairDecoder::match(ArrayRef<Scalar> words, int64_t pair) const {
  if (bits == 16)
    return words[pair];
  auto [first, second] = getIndices(pair % countPairs());
  words = words.drop_front(pair - pair % countPairs());
  return permuteBytes(b, words[first / 2], words[second / 2],
                      first % 2 ? 0x7632 : 0x5410);
}

Scalar PairDecoder::repeat(Scalar number) const {
  return encodePair(b, number, number, half);
}

Scalar PairDecoder::multiply(Scalar a, Scalar factor,
                             std::optional<Scalar> addend) const {
  // AMD has no such arithmetic on bf16, and LLVM's would attend to NaNs.
  if (isBF16() && b.target.backend != Backend::Cuda) {
    auto compute = [&](int64_t index) {
      auto get = [&](Scalar word) { return decodeFloat(b, word, index, half); };
      Scalar product = addend ? fma(get(a), get(factor), get(*addend))
                              : get(a) * get(factor);
      return appliesScales ? product.toBits() + 0x8000 : product.toBits();
    };
    Scalar low = compute(0);
    return permuteBytes(b, low, compute(1), 0x7632);
  }
  Value left = toHalves(b, a, half), right = toHalves(b, factor, half);
  if (!addend)
    return fromHalves(b, arith::MulFOp::create(b, left, right));
  return fromHalves(
      b, math::FmaOp::create(b, left, right, toHalves(b, *addend, half)));
}

/// Sign, exponent and mantissa move to their places, and the bias stays wrong.
Scalar PairDecoder::placeFloats(Scalar word, int64_t pair,
                                const llvm::fltSemantics &narrow) const {
  int64_t width = APFloat::getSizeInBits(narrow);
  int64_t exponentBits = width - APFloat::semanticsPrecision(narrow);
  Scalar raised = word << (16 - width * (pair + 1));
  return (raised & (both * 0x8000)) |
         ((raised & (both * (0x8000 - (0x10000 >> width)))) >>
          ((isBF16() ? 8 : 5) - exponentBits));
}

/// One `prmt` finds the magnitudes of four codes, as the low bytes of bf16s.
Scalar PairDecoder::lookUp(Scalar word, int64_t pair) const {
  Scalar magnitudes = b.wrap(gpu::PermuteOp::create(
      b, table, b.integer(0xC0806040), (word & 0x77777777) >> (pair / 2 * 16)));
  Scalar signs = (word << (pair % 2 ? 0 : 4)) & 0x80808080;
  return permuteBytes(b, magnitudes, signs,
                      0x5240 + pair % 2 * 0x0101 + pair / 2 * 0x2020);
}

Scalar PairDecoder::getScale(ArrayRef<Scalar> words, int64_t length,
                             int64_t index) const {
  double power = foldsScale() ? std::exp2(shift) : 1;
  if (matrix.format.getScaleElement() != Element::FP8 || !isBF16())
    return repeat(matrix.decodeScale(words, length, index) * power);
  // NVFP4 has so many scales that these too are decoded in pairs.
  const llvm::fltSemantics &narrow = APFloat::Float8E4M3FN();
  int64_t group = index / matrix.format.getGroupWidth(matrix.columns);
  Scalar word = words[group / 4];
  Scalar scales = placeFloats(
      permuteBytes(b, word, word, group & 2 ? 0x3322 : 0x1100), 1, narrow);
  for (double factor : {std::exp2(getBiasGap(narrow)), power})
    scales = multiply(scales, repeat(b.real(factor)));
  // A multiply can take one half twice, at no cost.
  Value halves = toHalves(b, scales, half);
  return fromHalves(b, vector::ShuffleOp::create(
                           b, halves, halves, ArrayRef{group % 2, group % 2}));
}

PairDecoder::Group PairDecoder::getGroup(ArrayRef<Scalar> words, int64_t length,
                                         int64_t index) const {
  Group group;
  ZeroPoint kind = matrix.format.zeroPoint;
  if (appliesScales)
    group.scale = getScale(words, length, index);
  if (kind == ZeroPoint::Offset)
    group.offset =
        repeat(matrix.decodeZero(words, length, index) * (1 / getFactor()));
  if (!isInteger())
    return group;
  Scalar zero = kind == ZeroPoint::Packed
                    ? matrix.decodeZero(words, length, index)
                    : b.real(kind == ZeroPoint::None ? 1 << (bits - 1) : 0);
  for (int64_t low = 0; low < 8; low += bits)
    group.addends.push_back(repeat(isBF16() ? zero * (-1 / getFactor())
                                            : -std::exp2(10 - low) - zero));
  return group;
}

Scalar PairDecoder::decode(Scalar word, int64_t pair,
                           const Group &group) const {
  if (bits == 16)
    return word;
  if (isInteger()) {
    // A field in the low byte is a subnormal bf16, or the end of an f16 of
    // 1024. Flipping the sign bits turns two's complement into an offset.
    int64_t low = pair * bits % 8, mask = (1 << bits) - 1;
    if (matrix.format.zeroPoint == ZeroPoint::None)
      word = word ^ (UINT32_MAX / mask << (bits - 1));
    Scalar fields = (word >> (pair * bits - low)) & (both * mask << low);
    word = multiply(
        isBF16() ? fields : fields | (both * 0x6400),
        repeat(b.real(std::exp2((isBF16() ? lowestBit - headroom : 0) - low))),
        group.addends[low / bits]);
  } else {
    word = usesTable ? lookUp(word, pair) : placeFloats(word, pair, *semantics);
    if (!group.scale || !foldsScale())
      word = multiply(word, repeat(b.real(std::exp2(shift))));
  }
  return group.scale ? multiply(word, *group.scale, group.offset) : word;
}
