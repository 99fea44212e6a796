//===- Planner.h - Which kernels a function becomes -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_PLANNER_H
#define RLX_LIB_CONVERSION_RLXTOGPU_PLANNER_H

#include "Rlx/Conversion/ToKernels.h"
#include "Rlx/Kernels/Region.h"
#include "llvm/ADT/MapVector.h"

namespace rlx {

/// The sizes of a function's values in the steps that a bundle serves.
class PlanExtents {
public:
  PlanExtents(mlir::FunctionOpInterface function, Step step, BatchForm batch);

  /// Why the op has no kernel; empty if it has one.
  std::string findObstacle(mlir::Operation *op) const;

  BatchForm batch;
  Extents extents;
  std::optional<Extents> probe;
};

/// The op, or those of a fused region, less any that need no kernel.
SmallVector<mlir::Operation *> getComputingOps(mlir::Operation *op);

/// Ops that stay on the host, and why.
using LeftOps = llvm::MapVector<mlir::Operation *, std::string>;

/// A program whose kernels still have their tiles, and no offsets in shared
/// memory.
struct KernelPlan {
  Program program;
  /// For each op that became kernels, the launches up to and with its own.
  llvm::MapVector<mlir::Operation *, size_t> launchEnds;
  /// The buffer of each tensor that those ops give.
  llvm::DenseMap<mlir::Value, size_t> made;
  /// The buffers that start with a tensor of the host.
  llvm::MapVector<size_t, mlir::Value> taken;
};

/// With `left`, which may be empty, the host can give any tensor. Without it,
/// an op that has no kernel is an error.
Expected<KernelPlan> planKernels(mlir::FunctionOpInterface function,
                                 const PlanExtents &sizes,
                                 const DispatchTable &table,
                                 mlir::MLIRContext *context,
                                 const LeftOps *left);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_PLANNER_H
