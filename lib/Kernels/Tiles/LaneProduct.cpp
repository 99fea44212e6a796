//===- LaneProduct.cpp - Products of operands in lanes' words -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "LaneProduct.h"
#include "TileBuilder.h"

using namespace mlir;
using namespace rlx;

Value LaneProduct::pack(function_ref<Scalar(int64_t, int64_t)> getWord) const {
  KernelBuilder::Values all;
  for (int64_t word = 0; word < countOperandWords(b.target); ++word)
    for (int64_t slot = 0; slot < slots; ++slot)
      all.push_back(getWord(slot, word));
  return gpu::PackOp::create(b, getOperandType(b, element), all);
}

KernelBuilder::Scalars LaneProduct::multiply(Value first, Value second,
                                             ArrayRef<Scalar> sums) const {
  if (isTransposed)
    std::swap(first, second);
  return unpackSums(
      b, gpu::MultiplyOp::create(b, first, second, packSums(b, sums)));
}
