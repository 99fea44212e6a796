//===- LaunchOrders.h - The orders in which an engine may run a step ------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_PROFILE_LAUNCHORDERS_H
#define RLX_LIB_ANALYSIS_PROFILE_LAUNCHORDERS_H

#include "Attribution.h"

namespace rlx {

/// A step as its landmarks, the heavy launches that every engine makes, and the
/// small ops between them, which each engine fuses in its own way.
struct LaunchOrder {
  struct Landmark {
    /// What the kernel's name must say that it does.
    StringRef op;
    PlannedOps ops;
  };
  std::vector<Landmark> landmarks;
  /// Before each landmark, and after the last.
  std::vector<PlannedOps> gaps;
  /// The model was run without its head.
  bool isHeadless = false;
};

/// The likeliest first. Each makes the same choices in every layer.
std::vector<LaunchOrder> listLaunchOrders(const StepPlan &plan);

/// Where each step starts among the ops of the landmarks that were `seen`. None
/// unless those are whole steps, with at most a part of one at either end.
struct FoundSteps {
  std::vector<size_t> starts;
  /// How many landmarks lead and trail that belong to such parts.
  size_t leading = 0, trailing = 0;
  /// Products between steps that the model does not have.
  size_t strays = 0;
};
FoundSteps findSteps(ArrayRef<StringRef> seen, const LaunchOrder &order);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_PROFILE_LAUNCHORDERS_H
