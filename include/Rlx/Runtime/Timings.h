//===- Timings.h - Where the tuner's samples come from --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_TIMINGS_H
#define RLX_RUNTIME_TIMINGS_H

#include "Rlx/Runtime/Accelerator.h"
#include "Rlx/Runtime/TuningPlan.h"

#include <chrono>
#include <memory>

namespace rlx {

/// A variant could not be run, but the others still can be.
class CandidateFailure : public llvm::ErrorInfo<CandidateFailure> {
public:
  CandidateFailure(std::string variant, std::string cause)
      : variant(std::move(variant)), cause(std::move(cause)) {}

  void log(llvm::raw_ostream &os) const override {
    os << variant << ": " << cause;
  }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  // NOLINTNEXTLINE(readability-identifier-naming): ErrorInfo asks for it.
  static char ID;
  /// It may be the reference or the default, and not the one that was asked
  /// for.
  std::string variant;
  std::string cause;
};

/// Answers questions about the candidates of a plan, which outlives it.
class Timings {
public:
  using Shape = TuningPlan::Shape;
  /// Microseconds of one launch of each, taken one after the other.
  struct Pair {
    double defaultUs;
    double candidateUs;
  };

  virtual ~Timings() = default;

  /// For the evidence.
  virtual std::string getSource() const = 0;
  /// The card and its driver, for a shipped table; empty if they are unknown.
  virtual std::string describeHardware() const { return ""; }
  /// Why the plan's roofline is not that of this hardware; empty if it is.
  virtual std::string findMismatch() const = 0;

  /// The largest difference from the reference's output, over the largest value
  /// of that. NaN if either is not finite; unset if nothing is known of the
  /// variant.
  virtual Expected<std::optional<double>> measureError(const Shape &shape,
                                                       StringRef variant) = 0;
  /// Not empty. Both variants have an error.
  virtual Expected<std::vector<Pair>> compare(const Shape &shape,
                                              StringRef variant) = 0;
};

/// Runs the candidates in `folder`. Fails for the emulator, and for another
/// chip than the plan's.
Expected<std::unique_ptr<Timings>> timeOnDevice(Accelerator &accelerator,
                                                const TuningPlan &plan,
                                                StringRef folder);

using OpenAccelerator = Expected<std::unique_ptr<Accelerator>> (*)();

/// As `timeOnDevice`, in a child process that opens the accelerator. A variant
/// that faults, or keeps the device busy for longer than `limit`, gives a
/// `CandidateFailure`, and a new child takes over. The caller must have neither
/// threads nor an accelerator, since it is forked.
Expected<std::unique_ptr<Timings>>
timeInChildProcess(OpenAccelerator open, const TuningPlan &plan,
                   StringRef folder, std::chrono::milliseconds limit);

/// Reads samples that were taken elsewhere.
Expected<std::unique_ptr<Timings>> importTimings(StringRef csvPath,
                                                 const TuningPlan &plan);

} // namespace rlx

#endif // RLX_RUNTIME_TIMINGS_H
