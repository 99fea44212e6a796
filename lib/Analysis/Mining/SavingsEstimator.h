//===- SavingsEstimator.h - What fusing a region saves --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_SAVINGSESTIMATOR_H
#define RLX_LIB_ANALYSIS_MINING_SAVINGSESTIMATOR_H

#include "Analysis/Cost/DeviceRates.h"
#include "Regions.h"
#include "Rlx/Analysis/Fusions.h"

namespace rlx {

struct Saving {
  double bytes = 0;
  int64_t launches = 0;
  bool lacksSizes = false;
};

/// Sizes the ops of a graph for one step, and sums what their regions save.
class SavingsEstimator {
public:
  SavingsEstimator(const Dependences &dependences, const FusionPrices &prices);

  void add(Members members, Saving &saving) const;
  double getTimeUs(const Saving &saving) const {
    return getSavedUs(device, saving.bytes, saving.launches);
  }

private:
  double getSavedBytes(Members members) const;

  const Dependences &dependences;
  const Device &device;
  Extents extents;
  std::vector<bool> isSized;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_SAVINGSESTIMATOR_H
