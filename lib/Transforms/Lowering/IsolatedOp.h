//===- IsolatedOp.h - One op of a model, in a function of its own ---------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDOP_H
#define RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDOP_H

#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dispatch/Choice.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

/// A matmul or an attention, and the step that sizes it.
struct IsolatedOp {
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  mlir::Operation *op;
  Step step;

  /// `op` has a workload.
  static IsolatedOp isolate(mlir::Operation *op, const Extents &extents);

  Extents getExtents() const;
  Workload getWorkload() const;
  /// Up to two of other sizes, which the tuning cache cannot tell from this.
  std::vector<IsolatedOp> listNeighbours() const;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDOP_H
