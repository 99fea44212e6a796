//===- RegionSearch.h - Finding regions that recur ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_REGIONSEARCH_H
#define RLX_LIB_ANALYSIS_MINING_REGIONSEARCH_H

#include "Regions.h"

namespace rlx {

/// Regions of one shape, one after the other.
struct Occurrences {
  size_t width = 0;
  std::vector<NodeId> nodes;

  size_t size() const { return nodes.size() / width; }
  Members operator[](size_t index) const {
    return {nodes.data() + index * width, width};
  }
};

/// Calls `found` with each shape of at least two kernels that has `minCount`
/// disjoint occurrences, and that no op extends without losing some of them.
/// Returns false if it had to stop early.
bool searchRegions(const Dependences &dependences, size_t minCount,
                   llvm::function_ref<void(Occurrences)> found);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_REGIONSEARCH_H
