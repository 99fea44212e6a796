//===- Matrix.cpp - A matrix of any format in a kernel --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Kernels/Matrix.h"

#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/PackedLoads.h"
#include "Rlx/Support/Codes.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

/// Their places in `getParts`.
static constexpr size_t scalesPart = 1, zerosPart = 2;

Matrix Matrix::reserve(KernelBuilder &b, StringRef name, MatrixLayout layout,
                       KernelBuilder::Here here) {
  KernelBuilder::Values buffers;
  for (const Part &part : layout.getParts())
    buffers.push_back(
        b.reserve((name + part.suffix).str(), part.getBytes(), 1, here));
  return {b, layout, buffers};
}

Matrix Matrix::gather(int64_t count,
                      std::function<Source(Scalar)> findRow) const {
  Matrix gathered = *this;
  gathered.rows = count;
  gathered.view = std::move(findRow);
  return gathered;
}

Matrix Matrix::getExpert(Scalar expert) const {
  Matrix own = *this;
  for (auto [buffer, part] : llvm::zip_equal(own.buffers, getParts()))
    buffer = b->advance(buffer, expert, part.getBytes() / experts);
  return own;
}

Matrix Matrix::getRest(Scalar row, Scalar column) const {
  Matrix rest(*b, *this, find(row).buffers);
  rest.buffers[0] = locate(row, column);
  if (!hasScales())
    return rest;
  Scalar group =
      hasGroups() ? column / format.getGroupWidth(columns) : b->integer(0);
  rest.buffers[scalesPart] = locateEntry(scalesPart, row, group);
  if (format.zeroPoint != ZeroPoint::None)
    rest.buffers[zerosPart] = locateEntry(zerosPart, row, group);
  return rest;
}

static Value locateRow(KernelBuilder &b, const Matrix &matrix, Scalar row) {
  MatrixLayout::Part values = matrix.getParts().front();
  Matrix::Source source = matrix.find(row);
  return b.advance(source.buffers[0], source.row,
                   values.columns * values.getEntryBytes());
}

Value Matrix::locate(Scalar row, Scalar column) const {
  unsigned bits = format.getBits();
  assert(llvm::isPowerOf2_32(bits) && !format.isBlockFormat() &&
         "only `load` can find these codes");
  Value start = locateRow(*b, *this, row);
  return bits < 8 ? b->advance(start, column / (8 / bits))
                  : b->advance(start, column, bits / 8);
}

Value Matrix::locateEntry(size_t part, Scalar row, Scalar group) const {
  Part layout = getParts()[part];
  int64_t bytes = layout.getEntryBytes();
  Source source = find(row);
  Scalar tile = format.scaling == Scaling::Tensor
                    ? b->integer(0)
                    : source.row / format.tileRows;
  return b->advance(
      b->advance(source.buffers[part], tile, layout.columns * bytes), group,
      bytes);
}

Scalar Matrix::loadEntry(size_t part, Scalar row, Scalar group) const {
  Part layout = getParts()[part];
  int64_t bytes = layout.getEntryBytes();
  Value address = part == scalesPart && stagedScales
                      ? b->advance(b->advance(stagedScales->address,
                                              row - stagedScales->firstRow,
                                              stagedScales->groups * bytes),
                                   group - stagedScales->firstGroup, bytes)
                      : locateEntry(part, row, group);
  return decodeEntry(part, b->load(address, bytes), 0);
}

Scalar Matrix::decodeEntry(size_t part, ArrayRef<Scalar> words,
                           int64_t index) const {
  Element element = getParts()[part].element;
  if (element != Element::Int8)
    return decodeFloat(*b, words, index, element) * getDecodeFactor(element);
  auto [value, bias] = decodeInteger(words, index, 8, /*isSigned=*/false);
  return value - bias;
}

int64_t Matrix::countGroups(int64_t length) const {
  return hasGroups()
             ? llvm::divideCeilSigned(length, format.getGroupWidth(columns))
             : 1;
}

Matrix::Scalars Matrix::loadScales(Scalar row, Scalar column,
                                   int64_t length) const {
  if (!hasScales())
    return {};
  Scalar group =
      hasGroups() ? column / format.getGroupWidth(columns) : b->integer(0);
  auto loadPart = [&](size_t part) {
    return b->load(locateEntry(part, row, group),
                   countGroups(length) * getParts()[part].getEntryBytes());
  };
  Scalars words = loadPart(scalesPart);
  if (format.zeroPoint != ZeroPoint::None)
    words.append(loadPart(zerosPart));
  return words;
}

Scalar Matrix::decodeScale(ArrayRef<Scalar> words, int64_t length,
                           int64_t index) const {
  return decodeEntry(scalesPart, words, index * countGroups(length) / length);
}

Scalar Matrix::decodeZero(ArrayRef<Scalar> words, int64_t length,
                          int64_t index) const {
  int64_t scaleBytes =
      countGroups(length) * getParts()[scalesPart].getEntryBytes();
  return decodeEntry(zerosPart,
                     words.drop_front(llvm::divideCeilSigned(scaleBytes, 4)),
                     index * countGroups(length) / length);
}

Scalar Matrix::readGlobalScale(Scalar row) const {
  Source source = find(row);
  return b->loadFloats(b->advance(source.buffers.back(),
                                  experts ? source.row : b->integer(0), 4),
                       1)[0];
}

Matrix::Piece Matrix::load(Scalar row, Scalar column, int64_t length) const {
  if (const BlockLayout *blocks = BlockLayout::find(format.element))
    return loadBlocks(*b, *blocks, locateRow(*b, *this, row), column, length);
  unsigned bits = format.getBits();
  bool isOdd = !llvm::isPowerOf2_32(bits);
  Piece piece{length, isOdd
                          ? loadOddCodes(*b, locateRow(*b, *this, row), column,
                                         length, bits)
                          : b->load(locate(row, column),
                                    llvm::divideCeilSigned(length * bits, 8))};
  if (isUnscaled && format.isQuantized())
    piece.scales.push_back(b->real(getDecodeFactor(format.element)));
  if (!hasScales())
    return piece;
  if (!isOdd && length * bits < 8)
    piece.words[0] = piece.words[0] >> column * bits % 8;
  int64_t width = format.getGroupWidth(columns);

  for (int64_t at = 0; at < length; at += std::gcd(length, width)) {
    Scalar group = width >= columns ? b->integer(0) : (column + at) / width;
    Scalar scale = loadEntry(scalesPart, row, group);
    if (format.element == Element::NVFP4)
      scale = scale * readGlobalScale(row);
    piece.scales.push_back(scale * getDecodeFactor(format.element));
    if (format.zeroPoint != ZeroPoint::None)
      piece.zeros.push_back(loadEntry(zerosPart, row, group));
  }
  return piece;
}

Scalar Matrix::decodeUnscaled(const Piece &piece, int64_t index) const {
  if (format.element == Element::I32)
    return piece.words[index];
  if (getSemantics(format.element) || hasCodeBook(format.element))
    return decodeFloat(*b, piece.words, index, format.element);
  size_t run = index * piece.scales.size() / piece.length;
  if (const BlockLayout *blocks = BlockLayout::find(format.element)) {
    Scalar code = decodeBlockCode(*blocks, piece, index);
    return blocks->minimum ? fma(code, piece.scales[run], piece.zeros[run])
                           : code;
  }
  auto [value, bias] = decodeInteger(piece.words, index, format.getBits(),
                                     format.zeroPoint == ZeroPoint::None);
  if (format.zeroPoint == ZeroPoint::Packed)
    return value - (piece.zeros[run] + bias);
  if (format.zeroPoint == ZeroPoint::Offset)
    return fma(value - bias, piece.scales[run], piece.zeros[run]);
  return value - bias;
}

std::optional<Scalar> Matrix::getScale(const Piece &piece,
                                       int64_t index) const {
  bool hasOffsets =
      !piece.zeros.empty() && format.zeroPoint != ZeroPoint::Packed;
  if (piece.scales.empty() || hasOffsets)
    return std::nullopt;
  return piece.scales[index * piece.scales.size() / piece.length];
}

Matrix::Scalars Matrix::decode(const Piece &piece) const {
  Scalars values;
  for (int64_t index = 0; index < piece.length; ++index) {
    std::optional<Scalar> scale = getScale(piece, index);
    Scalar value = decodeUnscaled(piece, index);
    values.push_back(scale ? value * *scale : value);
  }
  return values;
}

void Matrix::write(Scalar row, Scalar column, ArrayRef<Scalar> values) const {
  int64_t step = getPieceLength(std::ssize(values));
  for (int64_t at = 0; at < std::ssize(values); at += step)
    b->store(locate(row, column + at),
             encode(*b, values.slice(at, step), format.element),
             step * format.getBits() / 8);
}

void Matrix::writeScale(Scalar row, Scalar column, Scalar scale) const {
  Part scales = getParts()[scalesPart];
  b->store(locateEntry(scalesPart, row, column / format.getGroupWidth(columns)),
           encode(*b, scale, scales.element), scales.getEntryBytes());
  if (format.element == Element::NVFP4)
    b->when((row | column) == 0,
            [&] { b->storeFloat(buffers.back(), b->real(1)); });
}

void Matrix::stageScales(Scalar firstRow, int64_t rowCount, Scalar firstColumn,
                         int64_t columnCount, int64_t threads) {
  if (format.scaling != Scaling::Group)
    return;
  Part scales = getParts()[scalesPart];
  int64_t entryBytes = scales.getEntryBytes();
  int64_t perPiece = 16 / entryBytes * format.tileColumns;
  int64_t pieces = columnCount / perPiece;
  // Scales that are a few percent of the bytes are not worth a barrier.
  bool areDense = 8 * entryBytes * 24 > format.tileColumns * format.getBits();
  if (!areDense || columnCount % perPiece != 0 || columns % perPiece != 0 ||
      b->reservedBytes + 16 * pieces * rowCount > b->target.sharedBytes)
    return;

  b->step("Stage the scales");
  StagedScales window{b->reserve("scales", 16 * pieces * rowCount), firstRow,
                      firstColumn / format.tileColumns,
                      16 * pieces / entryBytes};
  b->distribute(rowCount * pieces, threads, [&](Scalar index) {
    Value source = b->advance(
        locateEntry(scalesPart, min(firstRow + index / pieces, rows - 1),
                    window.firstGroup),
        index % pieces, 16);
    b->store(b->advance(window.address, index, 16), b->load(source, 16), 16);
  });
  b->barrier();
  stagedScales = window;
}
