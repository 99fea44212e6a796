//===- MatrixLayout.cpp - A matrix in the memory of a GPU -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Kernels/MatrixLayout.h"

#include "Rlx/Support/Codes.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace rlx;

std::vector<MatrixLayout::Part> MatrixLayout::getParts() const {
  int64_t copies = std::max<int64_t>(experts, 1);
  if (!format.isQuantized())
    return {{"", format.element, copies * rows, columns}};
  std::vector<Part> parts{
      {"", Element::Int8, copies * rows, columns * format.getBits() / 8}};
  if (isUnscaled)
    return parts;
  Part scales{".scales", format.getScaleElement(),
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
  if (!llvm::isPowerOf2_32(format.getBits()) || format.isBlockFormat() ||
      llvm::is_contained({Element::NF4, Element::FP4}, format.element))
    return "no kernel reads " + format.str();
  if (format.isQuantized() &&
      (!getSemantics(format.getScaleElement()) ||
       NumberFormat{format.getScaleElement()}.getBits() < 8))
    return "no kernel reads scales of " +
           stringify(format.getScaleElement()).str();
  if (columns * format.getBits() % 8 != 0)
    return "a row of " + std::to_string(columns) + " values of " +
           format.str() + " does not fill whole bytes";
  return {};
}

int64_t MatrixLayout::getPieceLength(int64_t limit) const {
  return std::gcd(std::gcd<int64_t>(128 / format.getBits(), limit), columns);
}
