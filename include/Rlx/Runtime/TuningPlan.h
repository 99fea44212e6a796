//===- TuningPlan.h - What a bundle offers to tune ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_TUNINGPLAN_H
#define RLX_RUNTIME_TUNINGPLAN_H

#include "Rlx/Dispatch/TuningCache.h"
#include "Rlx/Runtime/Measurements.h"

namespace rlx {

/// `tuning.json`. Its schema describes each field under its key.
struct TuningPlan {
  /// One op or fused region at one size, as a bundle of its own for each
  /// variant.
  struct Shape {
    std::string name;
    /// Empty for a shape that the model does not have.
    std::vector<std::string> sites;
    MeasuredOp op;
    double bytes = 0;
    double floorUs = 0;
    /// The largest result of `measureError` that passes.
    double tolerance = 0;
    std::string defaultVariant;
    std::string referenceVariant;
    /// By variant, within the bundle's folder.
    std::map<std::string, std::string, std::less<>> folders;
    /// The ops of a fused region; empty for an op that runs alone.
    std::vector<std::string> fusedOps;
    /// By the name of an i32 input, the number that its values stay below.
    std::map<std::string, int64_t, std::less<>> indexLimits;
    /// Whether it is an op that the model runs only fused. It decides nothing.
    bool isOnlyEvidence = false;
  };
  /// One row of the cache. The first shape is tuned, and the rest held out.
  struct Case {
    std::string op;
    Bucket bucket;
    std::vector<Shape> shapes;
  };

  static constexpr StringRef fileName = "tuning.json";

  std::string device;
  std::string arch;
  std::string chip;
  Backend backend;
  std::optional<int64_t> multiprocessors;
  std::vector<Case> cases;

  static Expected<TuningPlan> read(StringRef folder);
  std::string str() const;
};

} // namespace rlx

#endif // RLX_RUNTIME_TUNINGPLAN_H
