//===- Intrinsics.cpp - What the vendors have in common -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Intrinsics.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rlx;

const Intrinsics &Intrinsics::get(const TargetInfo &target) {
  return target.backend == Backend::Cuda ? getNvvm() : getRocdl();
}
