//===- InferStorage.h - Lifetimes and allocations, from accesses ----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_DIAGRAM_INFERSTORAGE_H
#define RLX_LIB_ANALYSIS_DIAGRAM_INFERSTORAGE_H

#include "Rlx/Analysis/KernelSpec.h"

namespace rlx {

/// Gives each resource its lifetime and residency. Needs the handoffs, and the
/// operations in the order of their columns.
void addLifetimes(KernelSpec &spec);

/// Resources that overlap are one allocation, which has the padding up to the
/// next, or up to `bytes`.
void addAllocations(KernelSpec &spec, int64_t bytes);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_DIAGRAM_INFERSTORAGE_H
