//===- PreparedModel.h - A model, as the options change it ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_PREPAREDMODEL_H
#define RLX_LIB_TRANSFORMS_PREPAREDMODEL_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Support/NumberFormat.h"

namespace rlx {

/// The rewrites that workload options ask for.
struct Preparation {
  std::optional<NumberFormat> cacheFormat;
};

/// Prepares and analyses models, and owns the IR that the results point into.
class ModelStore {
public:
  explicit ModelStore(Preparation preparation) : preparation(preparation) {}

  /// Works on a clone if anything is to be rewritten.
  Expected<Model> add(mlir::ModuleOp module, StringRef target);
  Expected<Model> add(const ModelInput &input, mlir::MLIRContext *host);

private:
  Preparation preparation;
  std::vector<StandaloneModel> loaded;
  /// After `loaded`, whose contexts must outlive them.
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> clones;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_PREPAREDMODEL_H
