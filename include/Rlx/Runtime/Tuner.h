//===- Tuner.h - From samples to a decision -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_TUNER_H
#define RLX_RUNTIME_TUNER_H

#include "Rlx/Runtime/Timings.h"

namespace rlx {

/// What became of one case of a plan.
struct Verdict {
  enum class Outcome : uint8_t {
    Installed,
    DefaultHeld,
    RejectedHoldout,
    Noisy,
    WrongDefault,
    Unmeasured,
  };
  struct Time {
    const TuningPlan::Shape *shape;
    std::string variant;
    double medianUs;
    /// The median, over pairs, of the default's time over this one's.
    double speedup;
  };
  struct Fault {
    const TuningPlan::Shape *shape;
    std::string variant;
    double error;
    /// Why it gave no output at all; empty if its output was wrong.
    std::string cause;
  };

  Outcome outcome = Outcome::Unmeasured;
  /// The times of the correct candidates on the tuned shape, fastest first.
  std::vector<Time> ranking;
  /// The candidate that went to the held-out shapes, if any did.
  std::optional<Time> challenger;
  uint16_t holdouts = 0;
  std::string detail;
  /// The candidates that failed, or whose output was wrong.
  std::vector<Fault> faults;
  /// The time of the variant that now runs each shape of the model, where it
  /// was quiet.
  std::vector<Time> kept;

  /// False if the samples could not be trusted, or were lacking.
  bool isConclusive() const { return outcome <= Outcome::RejectedHoldout; }
};

/// As the journal spells it.
StringRef stringify(Verdict::Outcome outcome);

/// Is told of each shape and variant before it is run.
using TuningProgress =
    llvm::function_ref<void(const TuningPlan::Shape &, StringRef variant)>;

/// Applies the rules of docs/guides/tuning.md. It touches no file.
Expected<Verdict> tune(const TuningPlan::Case &tuned, Timings &timings,
                       TuningProgress progress);

} // namespace rlx

#endif // RLX_RUNTIME_TUNER_H
