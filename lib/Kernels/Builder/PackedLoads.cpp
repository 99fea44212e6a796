//===- PackedLoads.cpp - Loading codes that no one load can take ----------===//
// SPDX-License-Identifier: Apache-2.0

#include "PackedLoads.h"

#include "NumberCodecs.h"
#include "llvm/Support/Endian.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

static constexpr int64_t eachByte = 0x01010101;

namespace {
/// The bytes at constant offsets from an address. They are loaded when first
/// needed, in chunks as wide as the address is aligned.
class ByteWindow {
public:
  /// `address` is a multiple of `grain`.
  ByteWindow(KernelBuilder &b, Value address, int64_t grain)
      : b(b), address(address), chunkBytes(std::gcd(grain, 16)) {}

  /// A word that starts with these bytes. What follows them is unspecified.
  Scalar read(int64_t offset, int64_t count) {
    int64_t wordBytes = std::min<int64_t>(chunkBytes, 4);
    Scalar word = b.integer(0);
    for (int64_t at = offset; at < offset + count;
         at += wordBytes - at % wordBytes) {
      Scalars &chunk = chunks[at / chunkBytes];
      if (chunk.empty())
        chunk = b.load(b.advance(address, b.integer(at - at % chunkBytes)),
                       chunkBytes);
      word = word | (chunk[at % chunkBytes / 4] >> 8 * (at % wordBytes)
                                                       << 8 * (at - offset));
    }
    return word;
  }

private:
  KernelBuilder &b;
  Value address;
  int64_t chunkBytes;
  std::map<int64_t, Scalars> chunks;
};
} // namespace

Scalars rlx::loadOddCodes(KernelBuilder &b, Value row, Scalar column,
                          int64_t length, unsigned bits) {
  int64_t span = length * bits;
  if (span % 8 == 0) {
    int64_t bytes = span / 8;
    ByteWindow window(b, b.advance(row, column / length, bytes), bytes);
    Scalars words;
    for (int64_t at = 0; at < bytes; at += 4)
      words.push_back(window.read(at, std::min<int64_t>(bytes - at, 4)));
    return words;
  }
  // So few codes start within a byte. The row may end with the last of them.
  Scalar first = column * bits;
  Scalar word = b.integer(0);
  for (int64_t at = 0; 8 * at < span + 8 - std::gcd(span, 8); ++at) {
    Scalar byte = min(first / 8 + at, (first + (span - 1)) / 8);
    word = word | (b.load(b.advance(row, byte), 1)[0] << 8 * at);
  }
  return {word >> first % 8};
}

namespace {
/// Reads the fields that a run of values needs, in one block or in several.
///
/// The run is aligned and all sizes are powers of two. So a field's place is
/// that of the run's first field, plus one that is known at compile time.
class BlockReader {
public:
  BlockReader(KernelBuilder &b, const BlockLayout &layout, Value row,
              Scalar column, int64_t length)
      : b(b), layout(layout), length(length), values(layout.countValues()),
        start(b.advance(row, column / values, layout.countBytes())),
        within(length < values ? column % values : b.integer(0)) {}

  /// The codes of up to four values from `at` on, a byte each.
  Scalar readCodes(int64_t at);
  Scalar readHalf(int64_t offset, int64_t at);
  /// The first (0) or second (1) factor of the group of value `at`.
  Scalar readFactor(int64_t at, int64_t which);

private:
  /// An array of `count` fields, each of which serves `width` values.
  struct Fields {
    BitPlane plane;
    int64_t width, count;
  };
  /// A word that starts with the field for value `at`, or the one `skipped`
  /// further on, and takes in `bytes` bytes.
  Scalar read(Fields fields, int64_t at, int64_t bytes, int64_t skipped = 0);
  int64_t getBlockOffset(int64_t at) const {
    return at / values * layout.countBytes();
  }
  /// Opens a window that lies a multiple of `grain` into the first block.
  ByteWindow &open(int64_t key, Scalar byte, int64_t grain);

  KernelBuilder &b;
  const BlockLayout &layout;
  int64_t length, values;
  Value start;
  Scalar within;
  /// By the offset of their plane. All that starts with the block shares one.
  std::map<int64_t, ByteWindow> windows;
  static constexpr int64_t wholeBlock = -1;
};
} // namespace

ByteWindow &BlockReader::open(int64_t key, Scalar byte, int64_t grain) {
  if (!windows.contains(key))
    windows.try_emplace(
        key, b, b.advance(start, byte),
        std::gcd(grain, getBlockOffset(std::max(length, values))));
  return windows.at(key);
}

Scalar BlockReader::read(Fields fields, int64_t at, int64_t bytes,
                         int64_t skipped) {
  auto [plane, width, count] = fields;
  Scalar first = within / width % count;
  int64_t grain = 0;
  for (int64_t index = std::max<int64_t>(length / width, 1); index < count;
       index *= 2)
    grain = std::gcd(grain, plane.getByte(index));
  ByteWindow &window = grain ? open(plane.offset, plane.getByte(first), grain)
                             : open(wholeBlock, b.integer(0), 0);
  int64_t own = at / width % count + skipped;
  return window.read(getBlockOffset(at) + plane.offset + plane.getByte(own),
                     bytes) >>
         (plane.getShift(first) + plane.getShift(own));
}

Scalar BlockReader::readCodes(int64_t at) {
  auto readPlane = [&](BitPlane plane) {
    if (plane.stride > 1)
      return read({plane, 1, values}, at, std::min<int64_t>(length, 4)) &
             (plane.getMask() * eachByte);
    assert(plane.bits == 1 && "only single bits are neighbours in a byte");
    // The product has bit i at 8i.
    return (read({plane, 1, values}, at, 1) & 15) * 0x204081 & eachByte;
  };
  auto [low, high, bias, isSigned] = layout.codes;
  Scalar word = readPlane(low);
  return high.bits ? word | (readPlane(high) << low.bits) : word;
}

Scalar BlockReader::readHalf(int64_t offset, int64_t at) {
  Scalar word =
      open(wholeBlock, b.integer(0), 0).read(getBlockOffset(at) + offset, 2);
  return decodeFloat(b, word, 0, Element::F16);
}

/// Byte `index` of the words as a float, less the integers' bias.
static Scalar toNumber(const BlockIntegers &integers, ArrayRef<Scalar> words,
                       int64_t index) {
  auto [value, bias] = decodeInteger(words, index, 8, integers.isSigned);
  return value - (bias + static_cast<double>(integers.bias));
}

Scalar BlockReader::readFactor(int64_t at, int64_t which) {
  const BlockIntegers &factors = layout.factors;
  int64_t width = layout.groupWidth, groups = layout.countGroups();
  if (layout.hasSixBitFactors) {
    auto readRow = [&](int64_t row) {
      return read({{factors.low.offset, 8, 4}, width, 4}, at, 1, 4 * row) & 255;
    };
    return toNumber(factors,
                    unpackSixBits((within + at) / width, which, readRow), 0);
  }
  auto readPlane = [&](BitPlane plane) {
    return read({plane, width, groups}, at, 1, which * groups) &
           plane.getMask();
  };
  Scalar factor = readPlane(factors.low);
  if (factors.high.bits)
    factor = factor | (readPlane(factors.high) << factors.low.bits);
  return toNumber(factors, factor, 0);
}

Matrix::Piece rlx::loadBlocks(KernelBuilder &b, const BlockLayout &layout,
                              Value row, Scalar column, int64_t length) {
  BlockReader reader(b, layout, row, column, length);
  Matrix::Piece piece{length};
  for (int64_t at = 0; at < length; at += 4)
    piece.words.push_back(reader.readCodes(at));
  for (int64_t at = 0; at < length; at += layout.groupWidth) {
    Scalar scale = reader.readHalf(layout.scale, at);
    piece.scales.push_back(layout.factors ? scale * reader.readFactor(at, 0)
                                          : scale);
    if (!layout.minimum)
      continue;
    Scalar minimum = reader.readHalf(*layout.minimum, at);
    piece.zeros.push_back(
        layout.factors ? (0 - minimum) * reader.readFactor(at, 1) : minimum);
  }
  return piece;
}

Scalar rlx::decodeBlockCode(const BlockLayout &layout,
                            const Matrix::Piece &piece, int64_t index) {
  if (layout.book.empty())
    return toNumber(layout.codes, piece.words, index);
  // The book is four words of four bytes.
  Scalar code = extractCode(piece.words, index, 8);
  Scalars words;
  for (size_t at = 0; at < layout.book.size(); at += 4)
    words.push_back(
        code.like(llvm::support::endian::read32le(&layout.book[at])));
  return toNumber({.low = {}, .isSigned = true},
                  lookUp(words, code >> 2) >> (code & 3) * 8, 0);
}
