//===- CostOptions.h - The options `cost` and `calibration` ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_COSTOPTIONS_H
#define RLX_LIB_TRANSFORMS_COSTOPTIONS_H

#include "ReportOutput.h"
#include "Rlx/Analysis/Pricing.h"

namespace rlx {

/// The calibrations that a pass uses. No other is parsed.
class CostModels {
public:
  static Expected<CostModels> load(StringRef cost, ArrayRef<std::string> paths,
                                   ArrayRef<Device> devices, ReportOutput &out);

  /// For the device at this index. Points into this object.
  Pricing getPricing(size_t index) const {
    const std::optional<Calibration> &calibration = calibrations[index];
    return {calibration ? &*calibration : nullptr, !isBoundOnly};
  }

private:
  std::vector<std::optional<Calibration>> calibrations;
  bool isBoundOnly = false;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_COSTOPTIONS_H
