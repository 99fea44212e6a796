//===- Candidates.h - The variants that are worth timing ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_CANDIDATES_H
#define RLX_DISPATCH_CANDIDATES_H

#include "Rlx/Dispatch/Choice.h"

#include <vector>

namespace rlx {

/// The plainest variant, against which the others are checked. Always legal.
Choice getReferenceChoice(const Workload &workload, const TargetInfo &target);

/// Those of each family that are legal for the workload. It leaves out tiles
/// that are much taller than any shape of the bucket.
std::vector<Choice> listCandidates(const Workload &workload,
                                   const TargetInfo &target,
                                   bool allowsLibraryCalls);

} // namespace rlx

#endif // RLX_DISPATCH_CANDIDATES_H
