//===- Measurements.h - Times that were measured on a device --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_MEASUREMENTS_H
#define RLX_RUNTIME_MEASUREMENTS_H

#include "Rlx/Support/KernelParam.h"
#include "Rlx/Support/Step.h"

#include <optional>

namespace rlx {

/// A launch of one op, in terms that belong to no kernel library.
struct MeasuredOp {
  std::string op;
  ParamValues params;
  int64_t rows = 1;
  /// Unset if the time does not depend on them.
  std::optional<Mode> mode;
  std::optional<int64_t> context;

  bool describes(StringRef op, const ParamValues &params, int64_t rows,
                 const Step &step) const;
  bool operator==(const MeasuredOp &) const = default;
};

/// docs/guides/tuning.md describes each field under its key.
struct Measurement : MeasuredOp {
  std::string device;
  std::string library;
  double measuredUs = 0;
  double floorUs = 0;
  std::string source;
};

/// False for what can only be a slip, such as a time in another unit.
inline bool isPlausible(double measuredUs, double floorUs) {
  return measuredUs >= floorUs / 10 && measuredUs <= floorUs * 1e9;
}

Expected<std::vector<Measurement>> readMeasurements(StringRef path);
std::string printMeasurements(ArrayRef<Measurement> measurements);

} // namespace rlx

#endif // RLX_RUNTIME_MEASUREMENTS_H
