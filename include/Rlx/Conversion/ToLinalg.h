//===- ToLinalg.h - The meaning of every op -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CONVERSION_TOLINALG_H
#define RLX_CONVERSION_TOLINALG_H

#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// The tensors that stand for a value of an rlx type, as docs/guides/running.md
/// lists them. Any other type stands for itself.
SmallVector<mlir::Type> getLoweredTypes(mlir::Type type);

/// The dialects that `convertToLinalg` needs loaded.
void insertLinalgDialects(mlir::DialectRegistry &registry);

/// Leaves no rlx op, type or attribute. Each param becomes further arguments of
/// its function.
mlir::LogicalResult convertToLinalg(mlir::ModuleOp module);

} // namespace rlx

#endif // RLX_CONVERSION_TOLINALG_H
