//===- RlxOps.cpp - Generated op definitions ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace rlx;

#define GET_OP_CLASSES
#include "Rlx/Dialect/RlxOps.cpp.inc"

void RlxDialect::registerOps() {
  addOperations<
#define GET_OP_LIST
#include "Rlx/Dialect/RlxOps.cpp.inc"
      >();
}
