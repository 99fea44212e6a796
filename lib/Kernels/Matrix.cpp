//===- Matrix.cpp - Reading a matrix of any format ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Matrix.h"

#include "Elements.h"
#include "Rlx/Support/Codes.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

std::vector<MatrixLayout::Part> MatrixLayout::getParts() const {
  if (!format.isQuantized())
    return {{"", format.element, rows, columns}};
  Part scales{".scales", format.getScaleElement(),
              llvm::divideCeilSigned(rows, getTileRows()),
              llvm::divideCeilSigned(columns, format.getGroupWidth(columns))};
  std::vector<Part> parts{
      {"", Element::Int8, rows, columns * format.getBits() / 8}, scales};
  if (format.zeroPoint != ZeroPoint::None)
    parts.push_back(
        {".zeros",
         format.zeroPoint == ZeroPoint::Packed ? Element::Int8 : scales.element,
         scales.rows, scales.columns});
  if (format.element == Element::NVFP4)
    parts.push_back({".global_scale", Element::F32, 1, 1});
  return parts;
}

std::string MatrixLayout::findObstacle() const {
  if (!llvm::isPowerOf2_32(format.getBits()) ||
      llvm::is_contained({Element::I32, Element::NF4, Element::FP4},
                         format.element))
    return "no kernel reads " + format.str();
  if (format.isQuantized() &&
      (!getSemantics(format.getScaleElement()) ||
       NumberFormat{format.getScaleElement()}.getBits() < 8))
    return "no kernel reads scales of " +
           stringify(format.getScaleElement()).str();
  if (columns * format.getBits() % 8 != 0)
    return "a row of " + format.str() + " must be whole bytes";
  return {};
}

int64_t MatrixLayout::getPieceLength(int64_t limit) const {
  return std::gcd(std::gcd<int64_t>(128 / format.getBits(), limit), columns);
}

Value Matrix::locate(Scalar row, Scalar column) const {
  unsigned bits = format.getBits();
  Value start = b->advance(buffers[0], row, columns * bits / 8);
  return bits < 8 ? b->advance(start, column / (8 / bits))
                  : b->advance(start, column, bits / 8);
}

Scalar Matrix::loadEntry(size_t part, Scalar row, Scalar group) const {
  Part layout = getParts()[part];
  int64_t bytes = layout.getEntryBytes();
  Value address =
      part == 1 && stagedScales
          ? b->advance(b->advance(stagedScales->address,
                                  row - stagedScales->firstRow,
                                  stagedScales->groups * bytes),
                       group - stagedScales->firstGroup, bytes)
          : b->advance(b->advance(buffers[part], row, layout.columns * bytes),
                       group, bytes);
  Scalars words = b->load(address, bytes);
  if (layout.element != Element::Int8)
    return decodeFloat(*b, words, 0, layout.element) *
           getDecodeFactor(layout.element);
  auto [value, bias] = decodeInteger(*b, words, 0, 8, /*isSigned=*/false);
  return value - bias;
}

Matrix::Piece Matrix::load(Scalar row, Scalar column, int64_t length) const {
  Piece piece{length,
              b->load(locate(row, column),
                      llvm::divideCeilSigned(length * format.getBits(), 8))};
  if (!format.isQuantized())
    return piece;
  if (length * format.getBits() < 8)
    piece.words[0] = piece.words[0] >> column * format.getBits() % 8;
  int64_t width = format.getGroupWidth(columns);
  Scalar tile = getTileRows() >= rows ? b->integer(0) : row / getTileRows();
  for (int64_t at = 0; at < length; at += std::gcd(length, width)) {
    Scalar group = width >= columns ? b->integer(0) : (column + at) / width;
    Scalar scale = loadEntry(1, tile, group);
    if (format.element == Element::NVFP4)
      scale = scale * b->loadFloats(buffers.back(), 1)[0];
    piece.scales.push_back(scale * getDecodeFactor(format.element));
    if (format.zeroPoint != ZeroPoint::None)
      piece.zeros.push_back(loadEntry(2, tile, group));
  }
  return piece;
}

Scalar Matrix::decodeUnscaled(const Piece &piece, int64_t index) const {
  if (getSemantics(format.element))
    return decodeFloat(*b, piece.words, index, format.element);
  auto [value, bias] = decodeInteger(*b, piece.words, index, format.getBits(),
                                     format.zeroPoint == ZeroPoint::None);
  size_t run = index * piece.scales.size() / piece.length;
  if (format.zeroPoint == ZeroPoint::Packed)
    return value - (piece.zeros[run] + bias);
  if (format.zeroPoint == ZeroPoint::Offset)
    return fma(value - bias, piece.scales[run], piece.zeros[run]);
  return value - bias;
}

std::optional<Scalar> Matrix::getScale(const Piece &piece,
                                       int64_t index) const {
  if (piece.scales.empty() || format.zeroPoint == ZeroPoint::Offset)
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

void Matrix::stageScales(Scalar firstRow, int64_t rowCount, Scalar firstColumn,
                         int64_t columnCount, int64_t threads) {
  if (format.scaling != Scaling::Group)
    return;
  Part scales = getParts()[1];
  int64_t entryBytes = scales.getEntryBytes();
  int64_t perPiece = 16 / entryBytes * format.tileColumns;
  int64_t pieces = columnCount / perPiece;
  // Scales that are a few percent of the bytes are not worth a barrier.
  bool areDense = 8 * entryBytes * 24 > format.tileColumns * format.getBits();
  if (!areDense || columnCount % perPiece != 0 || columns % perPiece != 0 ||
      16 * pieces * rowCount > b->target.sharedBytes)
    return;

  Window window{b->shared(16 * pieces * rowCount), firstRow,
                firstColumn / format.tileColumns, 16 * pieces / entryBytes};
  b->distribute(rowCount * pieces, threads, [&](Scalar index) {
    Value source =
        b->advance(buffers[1], min(firstRow + index / pieces, rows - 1),
                   scales.columns * entryBytes);
    source = b->advance(b->advance(source, window.firstGroup, entryBytes),
                        index % pieces, 16);
    b->store(b->advance(window.address, index, 16), b->load(source, 16), 16);
  });
  b->barrier();
  stagedScales = window;
}
