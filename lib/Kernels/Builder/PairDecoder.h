//===- PairDecoder.h - Decodes two values at a time -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_PAIRDECODER_H
#define RLX_LIB_KERNELS_BUILDER_PAIRDECODER_H

#include "Rlx/Kernels/Matrix.h"
#include <cmath>

namespace rlx {

/// Picks four of the eight bytes of two words. Each hexadecimal digit of
/// `selector` is the index of one.
Scalar permuteBytes(KernelBuilder &b, Scalar low, Scalar high,
                    unsigned selector);

/// Turns the codes in a word into words of two 16-bit floats, which a matrix
/// unit takes. The codes of a pair are those that cost least to decode
/// together, which are not neighbours.
class PairDecoder {
public:
  /// With `appliesScales`, the pairs include the scales of their groups.
  /// `usesTable` allows a faster way for FP4, which needs whole words of codes.
  PairDecoder(KernelBuilder &b, const Matrix &matrix, Element half,
              bool appliesScales, bool usesTable);

  /// What the pairs, or their sums, are left to be multiplied by.
  double getFactor() const { return std::exp2(headroom); }
  int64_t countPairs() const { return 16 / bits; }
  /// Which two values of a word the pair has.
  std::array<int64_t, 2> getIndices(int64_t pair) const;
  /// The same pair of a row of 16-bit values, counted from its start.
  Scalar match(ArrayRef<Scalar> words, int64_t pair) const;

  /// What the pairs of one group have in common.
  struct Group {
    std::optional<Scalar> scale, offset;
    /// For integers, by the pair's place in a byte.
    KernelBuilder::Scalars addends;
  };
  /// That of value `index`, from what `Matrix::loadScales` gave.
  Group getGroup(ArrayRef<Scalar> words, int64_t length, int64_t index) const;
  Scalar decode(Scalar word, int64_t pair, const Group &group) const;

private:
  bool isInteger() const { return !semantics; }
  bool isBF16() const { return half == Element::BF16; }
  /// Whether one product both mends a float's exponent and scales it.
  bool foldsScale() const { return !isInteger() && (isBF16() || bits == 8); }
  /// The power of two by which floats are too small once they are in place.
  int getBiasGap(const llvm::fltSemantics &narrow) const;
  Scalar repeat(Scalar number) const;
  Scalar multiply(Scalar a, Scalar factor,
                  std::optional<Scalar> addend = {}) const;
  Scalar placeFloats(Scalar word, int64_t pair,
                     const llvm::fltSemantics &narrow) const;
  Scalar lookUp(Scalar word, int64_t pair) const;
  Scalar getScale(ArrayRef<Scalar> words, int64_t length, int64_t index) const;

  KernelBuilder &b;
  Matrix matrix;
  Element half;
  int64_t bits;
  const llvm::fltSemantics *semantics;
  bool appliesScales, usesTable;
  /// The pairs are too small by this power of two, so that no factor overflows.
  int headroom = 0;
  /// The power of two that floats are multiplied by.
  int shift = 0;
  /// The first four of the magnitudes that `lookUp` picks from.
  mlir::Value table;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_PAIRDECODER_H
