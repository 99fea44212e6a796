//===- Codes.cpp - The values of narrow number formats --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Codes.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>

using namespace rlx;
using llvm::APFloat;

const llvm::fltSemantics *rlx::getSemantics(Element element) {
  switch (element) {
  case Element::F32:
    return &APFloat::IEEEsingle();
  case Element::F16:
    return &APFloat::IEEEhalf();
  case Element::BF16:
    return &APFloat::BFloat();
  case Element::FP8:
  case Element::MXFP8:
    return &APFloat::Float8E4M3FN();
  case Element::FP8E5M2:
    return &APFloat::Float8E5M2();
  case Element::NVFP4:
  case Element::MXFP4:
    return &APFloat::Float4E2M1FN();
  case Element::MXFP6E2M3:
    return &APFloat::Float6E2M3FN();
  case Element::MXFP6E3M2:
    return &APFloat::Float6E3M2FN();
  case Element::E8M0:
    return &APFloat::Float8E8M0FNU();
  default:
    return nullptr;
  }
}

bool rlx::hasCodeBook(Element element) {
  return element == Element::NF4 || element == Element::FP4;
}

bool rlx::hasPlainCodes(Element element) {
  NumberFormat format{element};
  return llvm::isPowerOf2_32(format.getBits()) && !format.isBlockFormat() &&
         !hasCodeBook(element);
}

std::vector<float> rlx::listCodeValues(Element element) {
  assert(!NumberFormat{element}.isBlockFormat() &&
         "a code of a block format has no value without its block");
  // The code books of bitsandbytes, as its get_4bit_type gives them.
  if (element == Element::NF4)
    return {-1.0F,        -0.69619280F, -0.52507305F,  -0.39491749F,
            -0.28444138F, -0.18477343F, -0.091050036F, 0.0F,
            0.07958030F,  0.16093020F,  0.24611230F,   0.33791524F,
            0.44070983F,  0.56261700F,  0.72295684F,   1.0F};
  std::vector<float> values;
  if (element == Element::FP4) {
    for (float sign : {1.0F, -1.0F})
      for (float twelfths :
           {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F})
        values.push_back(sign * twelfths / 12);
    return values;
  }
  unsigned bits = NumberFormat{element}.getBits();
  const llvm::fltSemantics *semantics = getSemantics(element);
  for (unsigned code = 0; code < 1U << bits; ++code) {
    llvm::APInt pattern(bits, code);
    values.push_back(
        semantics
            ? static_cast<float>(APFloat(*semantics, pattern).convertToDouble())
            : static_cast<float>(pattern.getSExtValue()));
  }
  return values;
}

double rlx::getLargestValue(Element element) {
  double largest = 0;
  for (float value : listCodeValues(element))
    largest = std::isfinite(value) ? std::max<double>(largest, value) : largest;
  return largest;
}
