//===- IsolatedOp.h - One op of a model, in a function of its own ---------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDOP_H
#define RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDOP_H

#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dispatch/Choice.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

/// The type of a tensor, a weight or a quantized value, with another shape.
mlir::Type getReshapedType(mlir::Value value, ArrayRef<int64_t> shape);

/// A GEMM or an attention, and the step that sizes it.
struct IsolatedOp {
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  mlir::Operation *op;
  Step step;

  /// `op` has a workload. What is fused with it is left out.
  static IsolatedOp isolate(mlir::Operation *op, const Extents &extents);

  Extents getExtents() const;
  Workload getWorkload() const;
  /// Up to two of other sizes, which the tuning cache cannot tell from this.
  std::vector<IsolatedOp> listNeighbours() const;
};

/// Whether the op is an attention or a recurrence that has variants. Its time
/// depends on the step, and not only on its shapes.
bool isMixer(mlir::Operation *op);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDOP_H
