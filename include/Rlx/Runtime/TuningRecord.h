//===- TuningRecord.h - Keeping what the tuner decided --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_TUNINGRECORD_H
#define RLX_RUNTIME_TUNINGRECORD_H

#include "Rlx/Runtime/Tuner.h"

namespace rlx {

/// Saves a winner, cancels an earlier one that the default has beaten, and
/// appends the decision to the journal beside the cache. Returns the variant
/// that the cache held before, if it no longer does.
Expected<std::string> saveVerdict(StringRef cachePath, const TuningPlan &plan,
                                  const TuningPlan::Case &tuned,
                                  const Verdict &verdict);

/// The same for a shipped table, which has no journal. The row names `hardware`
/// and today's date as its source.
Error shipVerdict(StringRef tablePath, const TuningPlan &plan,
                  const TuningPlan::Case &tuned, const Verdict &verdict,
                  StringRef hardware);

/// What the verdict says of the model's ops, each timed alone.
std::vector<Measurement> listMeasurements(const TuningPlan &plan,
                                          const Verdict &verdict,
                                          StringRef source);

} // namespace rlx

#endif // RLX_RUNTIME_TUNINGRECORD_H
