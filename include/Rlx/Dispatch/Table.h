//===- Table.h - From a workload to a variant -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_TABLE_H
#define RLX_DISPATCH_TABLE_H

#include "Rlx/Dispatch/TuningCache.h"

namespace rlx {

/// What steers the default cascades.
struct CascadeOptions {
  bool allowsLibraryCalls = false;
  /// The value of m * k * n from which Metal calls its library.
  double libraryThreshold = 16e6;
  bool avoidsSimd64 = false;
  bool triesSplitK = false;
  bool isPreciseForFewRows = false;
};

/// Always legal.
Choice getDefaultChoice(const Workload &workload, const TargetInfo &target,
                        const CascadeOptions &options);

/// Weakest first.
enum class Origin : uint8_t { Default, Shipped, Cache, Pin };
StringRef stringify(Origin origin);

struct Decision {
  Choice choice;
  Origin origin;
  /// Set for a choice from the tuning cache or a shipped table.
  std::optional<float> speedup;
  /// A pinned or tuned choice that could not be taken, and why.
  std::string refusal;
  bool refusesPin = false;
};

/// Touches neither files nor the environment.
struct DispatchTable {
  TargetInfo target;
  CascadeOptions options;
  TuningCache cache;
  /// A workload takes the first that can run it.
  std::vector<Choice> pins;
  /// Asked after `cache`.
  TuningCache shipped;

  Decision decide(const Workload &workload) const;
  /// `options`, less what this workload cannot use.
  CascadeOptions getOptions(const Workload &workload) const;
};

} // namespace rlx

#endif // RLX_DISPATCH_TABLE_H
