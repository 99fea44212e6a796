//===- Intrinsics.cpp - What the vendors have in common -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Intrinsics.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

const Intrinsics &Intrinsics::get(const TargetInfo &target) {
  return target.backend == Backend::Cuda ? getNvvm() : getRocdl();
}

Scalars rlx::getElements(KernelBuilder &b, Value vector) {
  Scalars elements;
  for (int64_t index :
       llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
    elements.push_back(b.wrap(vector::ExtractOp::create(b, vector, index)));
  return elements;
}

Value rlx::makeVector(KernelBuilder &b, ArrayRef<Scalar> elements) {
  auto values = llvm::to_vector_of<Value>(elements);
  return vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(values), values[0].getType()), values);
}
