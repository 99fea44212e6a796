//===- Acme.cpp - What RLX needs to know of an op -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Acme.h"

#include "Rlx/Dialect/RlxTypes.h"

using namespace acme;

#include "AcmeDialect.cpp.inc"

#define GET_OP_CLASSES
#include "AcmeOps.cpp.inc"

void AcmeDialect::initialize() { addOperations<HadamardOp>(); }

// By default, an op reads each operand and writes each result once.
double HadamardOp::getFlops(const rlx::Extents &extents) {
  return extents.countElements(getInput()) * llvm::Log2_64(getSize());
}

llvm::ArrayRef<rlx::KernelParam> HadamardOp::getKernelParams() {
  using Type = rlx::ParamSpec::Type;
  static const rlx::KernelParam params[] = {
      {{"activation", Type::Format, {}},
       [](mlir::Operation *op) -> rlx::ParamValue {
         return rlx::getFormat(op->getOperand(0)).str();
       }},
      {{"size", Type::Integer, {}}, [](mlir::Operation *op) -> rlx::ParamValue {
         return llvm::cast<HadamardOp>(op).getSizeAttr().getInt();
       }}};
  return params;
}

rlx::FusionKind HadamardOp::getFusionKind() {
  return rlx::FusionKind::RowReduction;
}

std::optional<int64_t> HadamardOp::getReducedWidth() { return getSize(); }
