//===- UpdatesInPlace.cpp - The versions of a cache or a state ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

bool rlx::isUpdatedInPlace(OpOperand &operand) {
  Operation *op = operand.getOwner();
  Type type = operand.get().getType();
  if (!isa<SequenceStateType>(type))
    return false;
  if (auto fused = dyn_cast<FusedOp>(op))
    return llvm::any_of(
        fused.getBody()->getArgument(operand.getOperandNumber()).getUses(),
        isUpdatedInPlace);
  return op->hasTrait<UpdatesInPlace>() &&
         llvm::is_contained(op->getResultTypes(), type);
}

OpOperand *rlx::getUpdatedOperand(OpResult result) {
  Operation *op = result.getOwner();
  if (!isa<SequenceStateType>(result.getType()))
    return nullptr;
  if (auto fused = dyn_cast<FusedOp>(op)) {
    Value version = fused.getYielded()[result.getResultNumber()];
    while (auto later = dyn_cast<OpResult>(version)) {
      OpOperand *earlier = getUpdatedOperand(later);
      if (!earlier)
        return nullptr;
      version = earlier->get();
    }
    return &op->getOpOperand(cast<BlockArgument>(version).getArgNumber());
  }
  for (OpOperand &operand : op->getOpOperands())
    if (operand.get().getType() == result.getType() &&
        isUpdatedInPlace(operand))
      return &operand;
  return nullptr;
}

static LogicalResult verifyLastUse(OpOperand &updated) {
  Operation *writer = updated.getOwner();
  Value version = updated.get();
  // From a nested region, a loop could write the same version twice.
  if (version.getParentBlock() != writer->getBlock())
    return writer->emitOpError("updates ")
           << version.getType() << " that is defined in another block";
  for (Operation *user : version.getUsers()) {
    Operation *peer = writer->getBlock()->findAncestorOpInBlock(*user);
    if (user == writer || (peer && peer->isBeforeInBlock(writer)))
      continue;
    InFlightDiagnostic error = writer->emitOpError("updates ")
                               << version.getType()
                               << " in place, but its old value is used later";
    error.attachNote(user->getLoc()) << "used here";
    return error;
  }
  return success();
}

LogicalResult rlx::detail::verifyUpdatesInPlace(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    if (isUpdatedInPlace(operand) && failed(verifyLastUse(operand)))
      return failure();
  return success();
}
