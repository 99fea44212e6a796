//===- FusedOp.cpp - The rules and the cost of a fused region -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

OperandRange FusedOp::getYielded() { return getBody()->back().getOperands(); }

static LogicalResult verifyBoundary(FusedOp op) {
  Block *body = op.getBody();
  if (body->empty() || !isa<YieldOp>(body->back()))
    return op.emitOpError("expects its body to end in rlx.yield");
  if (!llvm::equal(body->getArgumentTypes(), op.getOperandTypes()))
    return op.emitOpError("expects one argument per operand, of its type");
  if (!llvm::equal(op.getYielded().getTypes(), op.getResultTypes()))
    return op.emitOpError("expects one yielded value per result, of its type");
  return rlx::detail::verifyUpdatesInPlace(op);
}

LogicalResult FusedOp::verifyRegions() {
  if (failed(verifyBoundary(*this)))
    return failure();
  Operation *anchor = nullptr;
  llvm::SmallPtrSet<Operation *, 8> tiled;
  for (Operation &op : getBody()->without_terminator()) {
    if (op.hasTrait<OpTrait::ConstantLike>())
      continue;
    FusionKind kind = getFusionKind(&op);
    if (kind == FusionKind::None)
      return op.emitOpError("cannot be part of a fused region");

    bool followsAnchor = false;
    for (OpOperand &operand : op.getOpOperands()) {
      Operation *source = operand.get().getDefiningOp();
      if (source && !source->hasTrait<OpTrait::ConstantLike>() &&
          !readsByRow(operand))
        return op.emitOpError("reads across the tokens of operand ")
               << operand.getOperandNumber()
               << ", which must come from outside the fused region";
      followsAnchor |= tiled.contains(source);
    }
    if (isAnchor(kind) && anchor &&
        (followsAnchor || !areSiblings(anchor, &op)))
      return op.emitOpError("is a second anchor in one fused region");
    if (followsAnchor && needsWholeRows(&op))
      return op.emitOpError("reduces more than ")
             << widestEpilogue << " values, and so cannot follow an anchor";
    if (isAnchor(kind))
      anchor = &op;
    if (isAnchor(kind) || followsAnchor)
      tiled.insert(&op);
  }
  return success();
}

double FusedOp::getFlops(const Extents &extents) {
  double flops = 0;
  for (auto op : getOps<CostOpInterface>())
    flops += op.getFlops(extents);
  return flops;
}

ComputeClass FusedOp::getComputeClass() {
  for (auto op : getOps<CostOpInterface>())
    if (isAnchor(getFusionKind(op)))
      return op.getComputeClass();
  return rlx::detail::getInputComputeClass(*this);
}

double FusedOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  double bytes = 0;
  for (OpOperand &use :
       getBody()->getArgument(operand.getOperandNumber()).getUses())
    bytes = std::max(bytes, getBytesRead(use, extents));
  return bytes;
}

double FusedOp::getResultBytes(OpResult result, const Extents &extents) {
  auto yielded = dyn_cast<OpResult>(getYielded()[result.getResultNumber()]);
  return yielded ? getBytesWritten(yielded, extents) : 0;
}
