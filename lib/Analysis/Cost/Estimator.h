//===- Estimator.h - The calibrated time of a launch ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_COST_ESTIMATOR_H
#define RLX_LIB_ANALYSIS_COST_ESTIMATOR_H

#include "Rlx/Analysis/Cost.h"
#include "Rlx/Calibration/Calibration.h"

namespace rlx {

/// Maps ops to what the timing tables time, and takes off what a table's time
/// holds beyond those ops. docs/internals/calibration.md has the rules.
struct Estimator {
  const Calibration &calibration;
  const Device &device;
  const Extents &extents;
  /// Whose all-reduce runs, as the tables name it.
  StringRef engine = "vllm";

  /// For each op, its part of the time of one kernel that does them all.
  SmallVector<double> estimateKernel(ArrayRef<mlir::Operation *> ops) const;
  /// The same for the several kernels of what `findExpertOps` returns.
  SmallVector<double> estimateExperts(ArrayRef<mlir::Operation *> ops) const;

  // Each of these is unset if the calibration has no fit that applies.

  /// A table's time inside a step. `otherBytes` are those of the quantizer or
  /// the cache write that the table times too, but that is a site of its own.
  std::optional<double> lookUp(const Problem &problem,
                               double otherBytes = 0) const;
  /// All the kernels of the delta rule, of MLA or of an indexer.
  std::optional<double> estimateMixer(mlir::Operation *op) const;
  /// The collective that `op` is, or that it waits for.
  std::optional<double> estimateTransfer(mlir::Operation *op) const;
};

/// If `op` is the experts' last product, the ops from their choice to their
/// blend, which the tables time as one. Otherwise none.
SmallVector<mlir::Operation *> findExpertOps(mlir::Operation *op);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_COST_ESTIMATOR_H
