//===- BlockLayout.h - Where a GGUF block keeps its bits ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_GGUF_BLOCKLAYOUT_H
#define RLX_LIB_SUPPORT_GGUF_BLOCKLAYOUT_H

#include "Rlx/Support/NumberFormat.h"

#include <random>

namespace rlx {

/// An array of small fields in a block. The first `stride` of them take the
/// lowest bits of as many bytes, the next take the bits above those, and so on
/// until these bytes are full.
struct BitPlane {
  int64_t offset = 0, bits = 0, stride = 1;

  /// Counted from `offset`. An index is an integer, or a `Scalar`.
  auto getByte(auto index) const {
    return index / (stride * 8 / bits) * stride + index % stride;
  }
  auto getShift(auto index) const { return index / stride % (8 / bits) * bits; }
  int64_t getMask() const { return (1 << bits) - 1; }
};

/// An array of integers, whose upper bits may lie apart from the lower ones.
struct BlockIntegers {
  BitPlane low, high = {};
  /// Is subtracted from each.
  int64_t bias = 0;
  /// Whether they are bytes in two's complement.
  bool isSigned = false;

  explicit operator bool() const { return low.bits != 0; }
};

/// A value is `scale * factor * code`, plus or minus an offset. A block has one
/// scale, which is an f16, and a block of several groups has a factor for each.
struct BlockLayout {
  Element element;
  BlockIntegers codes;
  /// If there are any, a code is an index into these.
  ArrayRef<int8_t> book = {};
  /// The byte at which the scale starts.
  int64_t scale = 0;
  /// That of another f16. A block of one group adds it to its values. A block
  /// of several subtracts it, times a second factor of each group.
  std::optional<int64_t> minimum = {};
  int64_t groupWidth = 32;
  /// The second factors follow the first.
  BlockIntegers factors = {};
  /// Whether the factors are packed as `unpackSixBits` says.
  bool hasSixBitFactors = false;

  /// Null unless it is a block format whose layout is known.
  static const BlockLayout *find(Element element);

  int64_t countValues() const { return NumberFormat{element}.getRowMultiple(); }
  int64_t countGroups() const { return countValues() / groupWidth; }
  int64_t countBytes() const {
    return static_cast<int64_t>(
        NumberFormat{element}.getBytes(1, countValues()));
  }

  /// Fills `bytes` with random blocks, whose values reach about `size`.
  void draw(MutableArrayRef<char> bytes, double size,
            std::mt19937_64 &random) const;
};

/// The first (0) or second (1) factor of a group of `q4_k` or `q5_k`. These lie
/// in three rows of four bytes, in the column `group % 4`.
auto unpackSixBits(auto group, int64_t which, auto readRow) {
  auto own = readRow(which);
  return select(group < 4, own & 63,
                ((readRow(2) >> 4 * which) & 15) | (own >> 6 << 4));
}

} // namespace rlx

#endif // RLX_LIB_SUPPORT_GGUF_BLOCKLAYOUT_H
