//===- CandidateRunner.h - The candidates of one shape, on a device -------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_CANDIDATERUNNER_H
#define RLX_LIB_RUNTIME_TUNING_CANDIDATERUNNER_H

#include "DeviceTimings.h"
#include "ResultError.h"
#include "Rlx/Runtime/OwnedResources.h"
#include "Rlx/Runtime/TuningPlan.h"
#include "llvm/ADT/StringMap.h"

namespace rlx {

/// All candidates read the same inputs. These exist in as many copies as it
/// takes to push each out of the cache before its next turn.
class CandidateRunner {
public:
  CandidateRunner(Accelerator &accelerator, const TuningPlan::Shape &shape,
                  StringRef root, Watcher watcher);

  const TuningPlan::Shape &getShape() const { return shape; }
  /// As `Timings::measureError`.
  Expected<double> measureError(StringRef variant);
  /// Microseconds of one run: the mean of a graph of many.
  Expected<double> sample(StringRef variant);

private:
  struct Candidate {
    Bundle bundle;
    /// For each copy.
    std::vector<std::vector<Span>> buffers;
    Span arena;
    Accelerator::Graph once, many;
  };

  Expected<ArrayRef<Span>> findCopies(const Bundle &bundle, size_t index);
  Error fill(ArrayRef<Span> spans, const Bundle &bundle, size_t index);
  Error place(Candidate &candidate);
  Expected<Accelerator::Graph> record(const Candidate &candidate,
                                      ArrayRef<Accelerator::Function> functions,
                                      int64_t count);
  Expected<Candidate &> load(StringRef variant);
  Expected<Results> computeResults(StringRef variant);

  Accelerator &accelerator;
  OwnedResources owned;
  const TuningPlan::Shape &shape;
  std::string root;
  Watcher watcher;
  int64_t copies;
  /// In a timed graph; a multiple of `copies`.
  int64_t runs;
  /// By name, the copies of each buffer that is not scratch.
  llvm::StringMap<std::vector<Span>> shared;
  llvm::StringMap<Candidate> candidates;
  Results expected;
};

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_CANDIDATERUNNER_H
