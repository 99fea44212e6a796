//===- MatchStep.h - The kernels of one step, by their names --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_PROFILE_MATCHSTEP_H
#define RLX_LIB_ANALYSIS_PROFILE_MATCHSTEP_H

#include "LaunchOrders.h"

namespace rlx {

/// For each name of a trace, the rule that it meets, or null.
using RulesByName = ArrayRef<const NameRule *>;

struct StepEvents : EventRange {
  /// The event of each landmark.
  ArrayRef<size_t> landmarks;
};

/// What speaks against a step being the model's.
struct Mismatches {
  /// Kernels without an op, and ops that lack a kernel which others have.
  size_t count = 0;
  std::string example;
  /// Kernels whose op is in a neighbouring gap.
  size_t displaced = 0;
  std::string otherShape, otherRows;

  void add(const Twine &what) {
    if (count++ == 0)
      example = what.str();
  }
};

/// Tells `builder` the ops of each kernel of the step. A small one goes to an
/// op that lies between the same two landmarks.
Mismatches matchStep(const Trace &trace, RulesByName rules,
                     const StepPlan &plan, const LaunchOrder &order,
                     const StepEvents &step, ActivityBuilder &builder);

/// Adds a guess for each unknown kernel within the layers of a matched step.
void guessSmallKernels(const Trace &trace, RulesByName rules,
                       const StepPlan &plan, const StepEvents &step,
                       Attribution &attribution);

Attribution attributeSummary(const Trace &trace, RulesByName rules,
                             const StepPlan &plan);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_PROFILE_MATCHSTEP_H
