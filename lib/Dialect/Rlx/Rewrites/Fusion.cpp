//===- Fusion.cpp - What may share a kernel -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Fusion.h"

#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace rlx;

FusionKind rlx::getFusionKind(Operation *op) {
  if (auto fusible = dyn_cast<FusionOpInterface>(op))
    return fusible.getFusionKind();
  bool isPointwise = op->hasTrait<OpTrait::Elementwise>() &&
                     op->getNumResults() != 0 && isMemoryEffectFree(op) &&
                     isa<RankedTensorType>(op->getResult(0).getType());
  return isPointwise ? FusionKind::Pointwise : FusionKind::None;
}

bool rlx::readsByRow(OpOperand &operand) {
  auto fusible = dyn_cast<FusionOpInterface>(operand.getOwner());
  return fusible ? fusible.readsByRow(operand)
                 : isa<RankedTensorType>(operand.get().getType());
}

bool rlx::isCommutative(Operation *op) {
  auto fusible = dyn_cast<FusionOpInterface>(op);
  return fusible ? fusible.isCommutative()
                 : op->hasTrait<OpTrait::IsCommutative>();
}

bool rlx::areSiblings(Operation *lhs, Operation *rhs) {
  if (lhs->getName() != rhs->getName() ||
      getFusionKind(lhs) != FusionKind::Contraction ||
      getFusionKind(rhs) != FusionKind::Contraction ||
      lhs->getNumOperands() < 2 || rhs->getNumOperands() < 2)
    return false;
  return lhs->getOperand(0) == rhs->getOperand(0) &&
         readsByRow(lhs->getOpOperand(0)) && readsByRow(rhs->getOpOperand(0)) &&
         findFormat(lhs->getOperand(1).getType()) ==
             findFormat(rhs->getOperand(1).getType());
}

bool rlx::needsWholeRows(Operation *op) {
  auto fusible = dyn_cast<FusionOpInterface>(op);
  return fusible && fusible.getFusionKind() == FusionKind::RowReduction &&
         fusible.getReducedWidth().value_or(INT64_MAX) > widestEpilogue;
}

bool rlx::leavesRegion(OpResult result,
                       function_ref<bool(Operation *)> isOutside) {
  // An op that nothing uses is an output, as in a graph dump.
  return llvm::any_of(result.getUsers(), isOutside) ||
         isa<SequenceStateType>(result.getType()) ||
         result.getOwner()->use_empty();
}

Operation *rlx::fuse(ArrayRef<Operation *> ops) {
  auto isOutside = [&](Operation *op) {
    return llvm::none_of(
        ops, [&](Operation *member) { return member->isAncestor(op); });
  };
  llvm::SetVector<Value> inputs, constants;
  SmallVector<Value> outputs;
  SmallVector<Location> locations;
  for (Operation *member : ops) {
    locations.push_back(member->getLoc());
    member->walk([&](Operation *op) {
      for (Value operand : op->getOperands()) {
        Operation *source = operand.getDefiningOp();
        if (!isOutside(source ? source
                              : operand.getParentBlock()->getParentOp()))
          continue;
        // A scalar constant is part of the kernel, and no argument to it.
        bool isConstant = source && source->hasTrait<OpTrait::ConstantLike>() &&
                          operand.getType().isIntOrIndexOrFloat();
        (isConstant ? constants : inputs).insert(operand);
      }
    });
    for (OpResult result : member->getResults())
      if (leavesRegion(result, isOutside))
        outputs.push_back(result);
  }

  OpBuilder builder(ops.front());
  auto fused =
      FusedOp::create(builder, builder.getFusedLoc(locations),
                      ValueRange(outputs).getTypes(), inputs.getArrayRef());
  for (auto [output, result] : llvm::zip(outputs, fused.getResults()))
    output.replaceUsesWithIf(
        result, [&](OpOperand &use) { return isOutside(use.getOwner()); });

  Block *body = builder.createBlock(&fused.getRegion());
  llvm::DenseMap<Value, Value> inner;
  for (Value input : inputs)
    inner[input] = body->addArgument(input.getType(), input.getLoc());
  for (Value constant : constants)
    inner[constant] = builder.clone(*constant.getDefiningOp())->getResult(0);
  for (Operation *member : ops) {
    member->moveBefore(body, body->end());
    member->walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        if (Value replacement = inner.lookup(operand.get()))
          operand.set(replacement);
    });
  }
  YieldOp::create(builder, fused.getLoc(), outputs);
  return fused;
}

void rlx::unfuse(Operation *op) {
  auto fused = cast<FusedOp>(op);
  Block *body = fused.getBody();
  IRRewriter rewriter(op);
  Operation *yield = &body->back();
  rewriter.inlineBlockBefore(body, op, fused.getInputs());
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
}

Error rlx::checkNotFused(Operation *root, StringRef rewrite) {
  FusedOp first;
  root->walk([&](FusedOp fused) {
    first = fused;
    return WalkResult::interrupt();
  });
  if (!first)
    return Error::success();
  return inputError(first.getLoc(), "cannot " + rewrite +
                                        " a fused region; do so before "
                                        "--rlx-fuse");
}

Value rlx::getPassedValue(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto fused = argument ? dyn_cast<FusedOp>(argument.getOwner()->getParentOp())
                        : nullptr;
  return fused ? fused.getOperand(argument.getArgNumber()) : value;
}
