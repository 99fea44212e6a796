//===- PreparedModel.h - A model, as the options change it ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_PREPAREDMODEL_H
#define RLX_LIB_TRANSFORMS_OPTIONS_PREPAREDMODEL_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Support/Step.h"
#include "Rlx/Transforms/Fuse.h"

namespace rlx {

/// Of a function or a graph; else empty.
StringRef getTargetName(mlir::Operation *op);
/// Without a target, all that runs in `mode`: the drafts or the rest.
Expected<SmallVector<mlir::Operation *>>
selectRoots(mlir::ModuleOp module, StringRef target, Mode mode);

/// The rewrites that workload options ask for.
struct Preparation {
  std::optional<NumberFormat> cacheFormat;
  std::vector<PrecisionOverride> precision;
  Parallelism parallelism;
  /// For the function that is named `target`.
  ArrayRef<std::string> dims;
  StringRef target;

  bool isEmpty() const {
    return !cacheFormat && precision.empty() && parallelism.isSingleRank() &&
           dims.empty();
  }
};

Expected<Preparation> parsePreparation(StringRef kvDtype,
                                       ArrayRef<std::string> precision,
                                       StringRef tp, StringRef ep,
                                       StringRef target = {},
                                       ArrayRef<std::string> dims = {});
/// Added only where `dims` is given, since other reports would wait for them.
void addDialectsOfDims(mlir::DialectRegistry &registry);
/// May leave the module half rewritten.
Error prepare(mlir::ModuleOp module, const Preparation &preparation);

/// Also fuses the target, and returns it.
Expected<mlir::FunctionOpInterface>
prepareToCompile(mlir::ModuleOp module, Expected<Preparation> preparation,
                 const FusionPrices &prices);

/// Prepares and analyses models, and owns the IR that the results point into.
class ModelStore {
public:
  explicit ModelStore(Preparation preparation)
      : preparation(std::move(preparation)) {}

  /// Works on a clone if anything is to be rewritten.
  Expected<mlir::ModuleOp> addTarget(mlir::ModuleOp module);
  /// Of the target, in the formats that were asked for.
  WorkingSizes listWorkingSizes() const {
    return rlx::listWorkingSizes(whole, preparation.parallelism);
  }
  /// The target at other sizes; null if they do not work.
  const Model *reshard(Parallelism sizes, StringRef target);
  /// A compared model keeps its precision, and stays whole if it cannot be
  /// sharded like the target.
  Expected<Model> addCompared(const ModelInput &input, mlir::MLIRContext *host);

private:
  Preparation preparation;
  std::vector<StandaloneModel> loaded;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> clones;
  /// The target before it is sharded.
  mlir::ModuleOp whole;
  std::map<std::pair<int64_t, int64_t>, std::optional<Model>> resharded;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_PREPAREDMODEL_H
