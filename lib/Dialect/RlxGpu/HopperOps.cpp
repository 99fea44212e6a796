//===- HopperOps.cpp - Verifiers of the ops of sm_90 ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxGpu.h"

using namespace mlir;
using namespace rlx::gpu;

/// The limits are those of cuTensorMapEncodeTiled.
LogicalResult
TensorMapAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                      int64_t argument, int64_t elementBytes, int64_t columns,
                      int64_t boxRows, int64_t boxColumns) {
  if (argument < 0 || (elementBytes != 1 && elementBytes != 2))
    return emitError() << "a tensor map needs an argument, and elements of 1 "
                          "or 2 bytes";
  if (columns < 1 || columns > INT32_MAX || columns * elementBytes % 16 != 0)
    return emitError() << "a tensor map needs rows of a multiple of 16 bytes";
  if (boxRows < 1 || boxRows > 256 || boxColumns < 1 || boxColumns > 128 ||
      !llvm::is_contained({16, 32, 64, 128}, boxColumns * elementBytes))
    return emitError() << "a tensor map needs a box of 1 to 256 rows, each of "
                          "16, 32, 64 or 128 bytes";
  return success();
}

LogicalResult SetRegistersOp::verify() {
  if (getCount() % 8 != 0)
    return emitOpError("needs a multiple of 8 registers");
  return success();
}

LogicalResult NamedBarrierOp::verify() {
  if (getThreads() % 32 != 0)
    return emitOpError("needs whole warps");
  return success();
}

LogicalResult MbarrierArriveOp::verify() {
  if (llvm::count(
          std::array{getRank() != nullptr, getBytes() != 0, getAfterCopies()},
          true) > 1)
    return emitOpError("takes only one of a rank, bytes and afterCopies");
  return success();
}

LogicalResult WgmmaOp::verify() {
  int64_t n = 2 * getType().getNumElements();
  if (n % 8 != 0 || n > 256)
    return emitOpError("needs an n that is a multiple of 8, up to 256");
  if (getSums() && getSums().getType() != getType())
    return emitOpError("needs sums of the type of its result");
  if ((getAOffset() | getBOffset() | getPanelBytes()) % 16 != 0 ||
      (getAOffset() | getBOffset() | getPanelBytes()) >= 1 << 18)
    return emitOpError("needs offsets that are multiples of 16, below 2^18");
  if (getPanelBytes() != 0 &&
      (getElement().isFloat(8) || !isa<VectorType>(getA().getType())))
    return emitOpError("takes panels only for 16-bit values, with `a` in "
                       "registers");
  return success();
}
