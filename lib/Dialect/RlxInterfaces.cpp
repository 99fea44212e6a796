//===- RlxInterfaces.cpp - What analyses ask of an op ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxInterfaces.h"

#include "Rlx/Dialect/RlxTypes.h"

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

ComputeClass rlx::detail::getInputComputeClass(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (std::optional<NumberFormat> format = findFormat(type))
      return getComputeClass(*format, *format);
  return ComputeClass::F32;
}

static LogicalResult verifyLastUse(Operation *writer, Value version) {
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
  for (Value operand : op->getOperands())
    if (isa<SequenceStateType>(operand.getType()) &&
        llvm::is_contained(op->getResultTypes(), operand.getType()) &&
        failed(verifyLastUse(op, operand)))
      return failure();
  return success();
}
