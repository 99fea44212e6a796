//===- Takers.h - The families that accept a site -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_VENN_TAKERS_H
#define RLX_LIB_ANALYSIS_VENN_TAKERS_H

#include "Rlx/Analysis/Matcher.h"
#include "llvm/ADT/StringMap.h"

namespace rlx {

/// What runs a site, as `Matcher::match` finds it, and what would with any one
/// more switch. It passes over the library once, and explains no refusal.
class Takers {
public:
  Takers(const Matcher &matcher, const SiteKey &site, Mode mode, int64_t rows);

  /// Null if nothing runs.
  const Finding *getRunning(StringRef switchName = "") const;
  /// The family of that, if the outcome is native.
  const Family *getNative(StringRef switchName = "") const;

private:
  /// Best first.
  std::vector<Finding> findings;
  /// The first of those for each switch that is off. All that are on go by "".
  llvm::StringMap<size_t> firsts;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_VENN_TAKERS_H
