//===- CostOptions.h - The options `cost` and `calibration` ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_COSTOPTIONS_H
#define RLX_LIB_TRANSFORMS_OPTIONS_COSTOPTIONS_H

#include "Rlx/Analysis/Pricing.h"
#include "Rlx/Catalog/Library.h"
#include "Transforms/Reports/ReportOutput.h"

#include <mutex>

namespace rlx {

/// The calibrations that a pass uses. No other is parsed.
class CostModels {
public:
  static Expected<CostModels> load(StringRef cost, ArrayRef<std::string> paths,
                                   ArrayRef<Device> devices, ReportOutput &out);

  /// For the device at this index. Points into this object.
  Pricing getPricing(size_t index, const Library &library) const;
  /// Warns if `cost=calibrated` was asked for, but cannot be had.
  void warnOfBounds(size_t index, const Library &library,
                    mlir::Location loc) const;

private:
  /// The built-in calibrations of other engines than vLLM, by name. Each is
  /// parsed when a library first asks for it, which threads may do at once.
  struct EngineCalibrations {
    std::mutex mutex;
    std::map<std::string, Calibration> byName;
  };

  std::shared_ptr<EngineCalibrations> ofEngines =
      std::make_shared<EngineCalibrations>();
  /// The name of each device's own calibration.
  std::vector<std::string> names;
  std::vector<std::optional<Calibration>> calibrations;
  /// Whether each is built in, and so was fitted to some engine's kernels.
  std::vector<bool> areBuiltIn;
  bool isBoundOnly = false, wantsCalibration = false;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_COSTOPTIONS_H
