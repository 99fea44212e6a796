//===- PassStatistics.h - Counts for --mlir-pass-statistics ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_PASSSTATISTICS_H
#define RLX_LIB_TRANSFORMS_PASSSTATISTICS_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/MapVector.h"

namespace rlx {

/// Stands in for `mlir::Pass::Statistic`, which counts and prints nothing in
/// the release builds of MLIR that distributions ship.
class PassStatistics {
public:
  PassStatistics() = default;
  /// The copy of a pass counts for itself.
  PassStatistics(const PassStatistics &) {}
  /// Prints the counts under MLIR's report, if the command line asked for it.
  ~PassStatistics();

  /// The texts must outlive the pass.
  void add(StringRef passName, StringRef name, StringRef description,
           int64_t count);

private:
  StringRef owner;
  /// By name and description.
  llvm::MapVector<std::pair<StringRef, StringRef>, int64_t> counts;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_PASSSTATISTICS_H
