//===- Remedies.h - Ways round a kernel that refuses ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_REMEDIES_H
#define RLX_ANALYSIS_REMEDIES_H

#include "Rlx/Analysis/Venn.h"

namespace rlx {

/// The target at other sizes; null if it cannot be sharded so.
using Resharder = llvm::function_ref<const Model *(Parallelism)>;

/// Gives each site that is not native the changes under which it would be, and
/// each that has no kernel the switches that would give it one.
/// Every one is found by matching the changed site again.
void findRemedies(Venn &venn, const Matcher &matcher, Resharder reshard);

/// Notes the smallest of the `tp` sizes at which the misfit goes away.
void findSmallestTp(Misfit &misfit, const ModelInfo &model,
                    const Device &device, ArrayRef<int64_t> sizes,
                    Resharder reshard);

} // namespace rlx

#endif // RLX_ANALYSIS_REMEDIES_H
