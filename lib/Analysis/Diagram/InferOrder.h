//===- InferOrder.h - Handoffs and lifetimes, from accesses ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_DIAGRAM_INFERORDER_H
#define RLX_LIB_ANALYSIS_DIAGRAM_INFERORDER_H

#include "Rlx/Analysis/KernelSpec.h"

#include <map>

namespace rlx {

// The ids of the roles of our own kernels.
inline constexpr char warpsRole[] = "warps", copyRole[] = "copy",
                      matrixRole[] = "matrix";

/// How asynchronous copies are waited for, by the index of an operation.
struct CopyGroups {
  /// The groups that are committed after it.
  std::map<size_t, int64_t> commits;
  /// Of a wait, the groups that it leaves pending.
  std::map<size_t, int64_t> pending;
};

/// Those that the waits and barriers among the operations make.
void addHandoffs(KernelSpec &spec, const CopyGroups &groups);

/// Gives each resource its lifetime and residency. Needs the handoffs.
void addLifetimes(KernelSpec &spec);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_DIAGRAM_INFERORDER_H
