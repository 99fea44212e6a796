//===- Rewrites.h - Plain rewrites of a model -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_REWRITES_H
#define RLX_DIALECT_REWRITES_H

#include "Rlx/Support/NumberFormat.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

// Each rewrites every function of the module, and one that fails may leave the
// module half rewritten.

/// Stores every cache in `format`.
Error setCacheFormat(mlir::ModuleOp module, NumberFormat format);

/// New formats for the projections whose site matches a glob.
struct PrecisionOverride {
  std::string sites;
  NumberFormat weight;
  /// Unset for activations that are not quantized.
  std::optional<NumberFormat> activation;

  /// Reads `sites:weight` or `sites:weight:activation`.
  static Expected<PrecisionOverride> parse(StringRef text);
};

/// If several overrides match one site, the last wins.
Error overridePrecision(mlir::ModuleOp module,
                        ArrayRef<PrecisionOverride> overrides);

/// `tp` ranks divide each layer. Experts are divided `ep` ways, and each of
/// them among the `tp / ep` ranks that are left, if any. With `dp`, the ranks
/// form so many groups, which share the experts. Each group has its own
/// sequences, and its own copy of the other weights.
struct Parallelism {
  int64_t tp = 1;
  int64_t ep = 1;
  int64_t dp = 1;

  /// The ranks that divide a weight which is not an expert's.
  int64_t getGroupRanks() const { return tp / dp; }
  int64_t countRanks() const { return std::max(tp, ep); }
  auto operator<=>(const Parallelism &) const = default;
  bool isSingleRank() const { return tp == 1 && ep == 1; }
};

/// The sizes of each kind that work with the other as it is.
struct WorkingSizes {
  std::vector<int64_t> tp, ep;
};
/// None for a module that is fused.
WorkingSizes listWorkingSizes(mlir::ModuleOp module, Parallelism parallelism);

/// All that work on up to `mostRanks` ranks with `ep` at most `tp`, by `tp`,
/// `dp` and `ep`. Only a model with experts has any with `dp`.
std::vector<Parallelism> listWorkingLayouts(mlir::ModuleOp module,
                                            int64_t mostRanks);

/// Fails, naming the dimension and the sizes that work, if the weights cannot
/// be divided so.
Error checkParallelism(mlir::ModuleOp module, Parallelism parallelism);

/// Rewrites each function to what one rank runs, with collectives.
Error shard(mlir::ModuleOp module, Parallelism parallelism);

} // namespace rlx

#endif // RLX_DIALECT_REWRITES_H
