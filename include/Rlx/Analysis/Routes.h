//===- Routes.h - Which variant runs each op ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_ROUTES_H
#define RLX_ANALYSIS_ROUTES_H

#include "Rlx/Analysis/KernelSpec.h"
#include "Rlx/Analysis/OpenQuestions.h"
#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dispatch/Table.h"

#include <set>

namespace rlx {

/// Whether the op shapes a kernel, as a GEMM, an attention or a recurrence
/// does.
bool isDispatched(mlir::Operation *op);

/// Unset for an op that the table has no say in.
std::optional<Workload> getWorkload(mlir::Operation *op,
                                    const Extents &extents);

/// The ops that have one workload.
struct Route {
  Workload workload;
  Decision decision;
  std::set<std::string> sites;
};

struct Routes {
  const DispatchTable *table;
  /// In order of first appearance.
  std::vector<Route> routes;
  /// The spec of one kernel for each variant, if they are to be drawn.
  std::vector<KernelSpec> specs;
  OpenQuestions open;

  /// Adds the ops within `root`, and calls `visit` with each.
  void
  add(mlir::Operation *root, Step step,
      llvm::function_ref<void(mlir::Operation *, const Route &)> visit = {});
};

} // namespace rlx

#endif // RLX_ANALYSIS_ROUTES_H
