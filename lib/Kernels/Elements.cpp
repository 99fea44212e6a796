//===- Elements.cpp - Number formats, by integer ops ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Elements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace rlx;

Scalar rlx::extractCode(ArrayRef<Scalar> words, int64_t index, unsigned bits) {
  Scalar word = words[index * bits / 32];
  return bits == 32 ? word : (word >> index * bits % 32) & ((1 << bits) - 1);
}

static Scalar widenHalf(KernelBuilder &b, Scalar bits) {
  Value narrow = arith::TruncIOp::create(b, b.getI16Type(), bits);
  Value half = arith::BitcastOp::create(b, b.getF16Type(), narrow);
  return b.wrap(arith::ExtFOp::create(b, b.getF32Type(), half));
}

// A narrow float goes into an f16, whose subnormals no GPU flushes.
Scalar rlx::decodeFloat(KernelBuilder &b, Scalar code, Element element) {
  switch (element) {
  case Element::F32:
    return b.asFloat(code);
  case Element::BF16:
    return b.asFloat(code << 16);
  case Element::F16:
    return widenHalf(b, code);
  case Element::FP8E5M2:
    return widenHalf(b, code << 8);
  case Element::FP8:
  case Element::MXFP8:
    return widenHalf(b, ((code & 0x7F) << 7) | ((code & 0x80) << 8));
  case Element::NVFP4:
  case Element::MXFP4:
    return widenHalf(b, ((code & 7) << 9) | ((code & 8) << 12));
  case Element::E8M0:
    return b.asFloat(max(code << 23, 1 << 22));
  default:
    llvm_unreachable("not a float");
  }
}

double rlx::getDecodeFactor(Element element) {
  if (element == Element::NVFP4 || element == Element::MXFP4)
    return 1 << 14;
  return element == Element::FP8 || element == Element::MXFP8 ? 1 << 8 : 1;
}

Scalar rlx::decodeUnsigned(KernelBuilder &b, Scalar code) {
  return b.asFloat(code | 0x4B000000);
}

static Scalar narrow(KernelBuilder &b, Scalar value, Element element) {
  if (element == Element::F16) {
    Value half = arith::TruncFOp::create(b, b.getF16Type(), value);
    Value bits = arith::BitcastOp::create(b, b.getI16Type(), half);
    return b.wrap(arith::ExtUIOp::create(b, b.getI32Type(), bits));
  }
  Scalar bits = b.asBits(value);
  return select(value == value, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16,
                0x7FC0);
}

KernelBuilder::Scalars rlx::encode(KernelBuilder &b, ArrayRef<Scalar> values,
                                   Element element) {
  KernelBuilder::Scalars words;
  for (auto [index, value] : llvm::enumerate(values)) {
    if (element == Element::F32)
      words.push_back(b.asBits(value));
    else if (index % 2 == 0)
      words.push_back(narrow(b, value, element));
    else
      words.back() = words.back() | (narrow(b, value, element) << 16);
  }
  return words;
}
