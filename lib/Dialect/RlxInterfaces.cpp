//===- RlxInterfaces.cpp - What analyses ask of an op ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxInterfaces.h"

#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

#include "Rlx/Dialect/RlxOpInterfaces.cpp.inc"

ParamValues KernelOpInterface::getParamValues() {
  ParamValues values;
  for (const KernelParam &param : getKernelParams())
    values.emplace(param.name, param.get(*this));
  return values;
}

Vocabulary rlx::getVocabulary(MLIRContext *context) {
  Vocabulary vocabulary;
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (auto *model = name.getInterface<KernelOpInterface>())
      llvm::append_range(vocabulary[name.getStringRef()],
                         model->getKernelParams());
  return vocabulary;
}

std::optional<Matmul> rlx::findMatmul(Operation *op) {
  auto product = dyn_cast<MatmulOpInterface>(op);
  return product ? product.getMatmul() : std::nullopt;
}

static ComputeClass getElementClass(Type element) {
  unsigned bits = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
  if (element.isInteger())
    return bits <= 8 ? ComputeClass::Int8 : ComputeClass::F32;
  if (bits <= 8)
    return bits <= 4 ? ComputeClass::FP4 : ComputeClass::FP8;
  return bits == 16 ? ComputeClass::BF16 : ComputeClass::F32;
}

ComputeClass rlx::detail::getInputComputeClass(Operation *op) {
  for (Type type : op->getOperandTypes()) {
    if (std::optional<NumberFormat> format = findFormat(type))
      return getComputeClass(*format, *format);
    if (auto shaped = dyn_cast<ShapedType>(type))
      return getElementClass(shaped.getElementType());
  }
  return ComputeClass::F32;
}

int64_t rlx::detail::getInputWidth(Operation *op) {
  return getWidth(op->getOperand(0));
}

double rlx::getBytesRead(OpOperand &operand, const Extents &extents) {
  auto costed = dyn_cast<CostOpInterface>(operand.getOwner());
  return costed ? costed.getOperandBytes(operand, extents)
                : extents.getBytes(operand.get());
}

double rlx::getBytesWritten(OpResult result, const Extents &extents) {
  auto costed = dyn_cast<CostOpInterface>(result.getOwner());
  return costed ? costed.getResultBytes(result, extents)
                : extents.getBytes(result);
}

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

LogicalResult rlx::detail::verifyLastUse(OpOperand &updated) {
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
