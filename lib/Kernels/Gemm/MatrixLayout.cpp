//===- MatrixLayout.cpp - A matrix in the memory of a GPU -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Kernels/MatrixLayout.h"

#include "Rlx/Support/Codes.h"
#include "Support/Gguf/BlockLayout.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace rlx;

/// bitsandbytes may quantize the scales of a code book once more, with tables
/// that the format does not describe. Kernels take those scales decoded.
static Element getKernelScale(const NumberFormat &format) {
  return hasCodeBook(format.element) && format.scale == Element::Int8
             ? Element::F32
             : format.getScaleElement();
}

std::vector<MatrixLayout::Part> MatrixLayout::getParts() const {
  int64_t copies = std::max<int64_t>(experts, 1);
  if (!format.isQuantized())
    return {{"", format.element, copies * rows, columns}};
  if (format.isBlockFormat())
    return {{"", Element::Int8, copies * rows,
             static_cast<int64_t>(format.getBytes(1, columns))}};
  std::vector<Part> parts{
      {"", Element::Int8, copies * rows, columns * format.getBits() / 8}};
  if (isUnscaled)
    return parts;
  Part scales{".scales", getKernelScale(format),
              copies * llvm::divideCeilSigned(rows, getTileRows()),
              llvm::divideCeilSigned(columns, format.getGroupWidth(columns))};
  parts.push_back(scales);
  if (format.zeroPoint != ZeroPoint::None)
    parts.push_back(
        {".zeros",
         format.zeroPoint == ZeroPoint::Packed ? Element::Int8 : scales.element,
         scales.rows, scales.columns});
  if (format.element == Element::NVFP4)
    parts.push_back(
        {".global_scale", Element::F32, experts ? experts * rows : 1, 1});
  return parts;
}

std::string MatrixLayout::findObstacle() const {
  if (format.isBlockFormat() && !BlockLayout::find(format.element))
    return "no kernel reads " + format.str();
  if (format.isBlockFormat() && columns % format.getRowMultiple() != 0)
    return "a row of " + std::to_string(columns) + " values of " +
           format.str() + " does not fill whole blocks";
  if (Element scale = getKernelScale(format);
      format.isQuantized() &&
      (!getSemantics(scale) || NumberFormat{scale}.getBits() < 8))
    return "no kernel reads scales of " + stringify(scale).str();
  if (columns * format.getBits() % 8 != 0)
    return "a row of " + std::to_string(columns) + " values of " +
           format.str() + " does not fill whole bytes";
  return {};
}

/// The values whose loads are wide, and take few bytes that others need too.
static int64_t getLongestPiece(const NumberFormat &format) {
  // Two small blocks are aligned to a word. A large one shares its bytes among
  // values that are up to half a block apart.
  if (format.isBlockFormat())
    return format.getRowMultiple() == 32 ? 64 : 128;
  return llvm::isPowerOf2_32(format.getBits()) ? 128 / format.getBits() : 32;
}

int64_t MatrixLayout::getPieceLength(int64_t limit) const {
  return std::gcd(std::gcd(getLongestPiece(format), limit), columns);
}
