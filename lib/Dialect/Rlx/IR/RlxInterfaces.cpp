//===- RlxInterfaces.cpp - What analyses ask of an op ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxInterfaces.h"

#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;

#include "Rlx/Dialect/RlxOpInterfaces.cpp.inc"

ParamValues KernelOpInterface::getParamValues() {
  ParamValues values = getOwnParams();
  for (const KernelParam &param : getKernelParams())
    if (ParamValue value = param.get(*this);
        ArrayRef(param.implied) != ArrayRef(value))
      values.emplace(param.name, std::move(value));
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
