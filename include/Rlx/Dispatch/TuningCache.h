//===- TuningCache.h - The text of dispatch-tuning.tsv --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_TUNINGCACHE_H
#define RLX_DISPATCH_TUNINGCACHE_H

#include "Rlx/Dispatch/Choice.h"

#include <compare>
#include <map>
#include <vector>

namespace rlx {

/// Such as `sm_90.sms128`.
inline std::string getCudaChip(StringRef arch, uint64_t multiprocessors) {
  return (arch + ".sms" + Twine(llvm::bit_floor(multiprocessors))).str();
}

struct TuningKey {
  std::string arch;
  std::string op;
  Bucket bucket;

  static TuningKey get(StringRef arch, const Workload &workload) {
    return {arch.str(), workload.getOpToken(), workload.getBucket()};
  }
  /// The order of a file's rows.
  bool operator<(const TuningKey &other) const;
};

struct TuningRow {
  Choice choice;
  /// The default's time over this one's.
  std::optional<float> speedup;
  /// The other shapes of the bucket that confirmed it.
  uint16_t holdouts = 0;
  /// Columns after those that are known, each with its tab.
  std::string extra;
};

struct TuningCache {
  struct Skip {
    unsigned line;
    std::string reason;
  };

  std::map<TuningKey, TuningRow> rows;
  /// Rows that were read, those that a later one replaced included.
  int64_t applied = 0;
  std::vector<Skip> skips;
  /// Comments and skipped rows, which a save keeps.
  std::vector<std::string> otherLines;

  /// Fails only for a newer version.
  static Expected<TuningCache> parse(StringRef text);
  std::string str() const;
};

} // namespace rlx

#endif // RLX_DISPATCH_TUNINGCACHE_H
