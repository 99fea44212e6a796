//===- Verdict.h - Whether a model runs, and why not ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_VERDICT_H
#define RLX_ANALYSIS_VERDICT_H

#include "Rlx/Support/LLVM.h"

#include <set>
#include <string>

namespace rlx {
struct Run;
struct Venn;

/// Each overrides those before it.
enum class ModelVerdict : uint8_t { Runs, Slow, Unknown, Blocked };
StringRef stringify(ModelVerdict verdict);

/// A verdict, and the findings from which it follows.
struct Judgement {
  using Names = std::set<std::string>;

  ModelVerdict verdict = ModelVerdict::Runs;
  /// Not even one sequence fits.
  bool isTooLarge = false;
  /// Sites that have no kernel; those that have none until a switch is on; and
  /// those switches.
  Names missing, switchedOff, neededSwitches;
  /// Sites on a slow path, and the switches that would take some of them off
  /// it.
  Names slow, helpfulSwitches;
  /// Sites of which nothing is known.
  Names unknown;
  /// What the engine's rules say against the model, as sentences.
  Names refusals, doubts;

  Judgement &operator+=(const Judgement &other);
};

/// Needs the footprint and the batching flags of `venn`.
Judgement judge(const Venn &venn, const Run &run);

} // namespace rlx

#endif // RLX_ANALYSIS_VERDICT_H
