//===- Cost.h - The roofline ----------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_COST_H
#define RLX_ANALYSIS_COST_H

#include "Rlx/Catalog/Device.h"
#include "Rlx/Dialect/Extents.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rlx {

/// The extents of one step in the function that is or holds `op`, before any op
/// has bound its results. A data-parallel function has a share of the step.
Extents getInitialExtents(mlir::Operation *op, Step step);

/// Binds every dynamic dimension of `function` for one step.
Extents analyzeExtents(mlir::FunctionOpInterface function, Step step);

/// Binds the dynamic rows of what the op defines, given those of its operands.
void bindResults(mlir::Operation *op, Extents &extents);
/// A type of the op that no step gives a size, or null.
mlir::Type findUnsizedType(mlir::Operation *op);

struct Cost {
  double bytes = 0;
  double flops = 0;
  double timeUs = 0;

  Cost &operator+=(const Cost &other);
};

/// The longest of the times of the op's memory traffic, its arithmetic and what
/// it sends to other ranks. An op with no cost model is charged for its
/// operands and results, and one in a fused region for its share of that.
Cost getBound(mlir::Operation *op, const Extents &extents,
              const Device &device);

/// The rows by which the op's kernel is chosen.
int64_t getLaunchRows(mlir::Operation *op, const Extents &extents);

/// Whether the op needs no kernel in this step.
bool isFree(mlir::Operation *op, const Extents &extents);

} // namespace rlx

#endif // RLX_ANALYSIS_COST_H
