//===- GuessLandmarks.h - Heavy kernels that no rule names ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_PROFILE_GUESSLANDMARKS_H
#define RLX_LIB_ANALYSIS_PROFILE_GUESSLANDMARKS_H

#include "MatchStep.h"

namespace rlx {

/// The ops of the landmarks that a kernel of this rule is, among `kinds`.
SmallVector<StringRef, 2> getLandmarkOps(const NameRule *rule,
                                         const std::set<StringRef> &kinds);
std::set<StringRef> getLandmarkKinds(const LaunchOrder &order);

/// The names without a rule that take the most time, longest first. They are
/// few enough to search their subsets.
SmallVector<uint32_t> findHeaviestUnknown(const Trace &trace,
                                          RulesByName rules);

/// Ways to complete `rules` so that the events from `first` on may be steps of
/// one of the `orders`. Each lends rules of the library to unknown names.
std::vector<std::vector<const NameRule *>>
guessLandmarks(const Trace &trace, RulesByName rules, size_t first,
               const StepPlan &plan, ArrayRef<LaunchOrder> orders);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_PROFILE_GUESSLANDMARKS_H
