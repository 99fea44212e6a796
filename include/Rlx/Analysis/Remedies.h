//===- Remedies.h - Ways round a kernel that refuses ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_REMEDIES_H
#define RLX_ANALYSIS_REMEDIES_H

#include "Rlx/Analysis/Venn.h"

namespace rlx {

/// The target at other sizes; null if it cannot be sharded so.
using Resharder = llvm::function_ref<const Model *(Parallelism)>;

/// Gives each site that is not native the changes under which it would be.
/// Every one is found by matching the changed site again.
void findRemedies(Venn &venn, const Matcher &matcher, Resharder reshard);

} // namespace rlx

#endif // RLX_ANALYSIS_REMEDIES_H
