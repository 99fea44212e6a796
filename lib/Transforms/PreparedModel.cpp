//===- PreparedModel.cpp - A model, as the options change it --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PreparedModel.h"

#include "Rlx/Dialect/Rewrites.h"

using namespace mlir;
using namespace rlx;

Expected<Model> ModelStore::add(ModuleOp module, StringRef target) {
  if (std::optional<NumberFormat> format = preparation.cacheFormat) {
    module = *clones.emplace_back(module.clone());
    for (auto function : module.getOps<FunctionOpInterface>())
      setCacheFormat(function, *format);
  }
  Expected<FunctionOpInterface> function = findTarget(module, target);
  return function ? analyzeModel(*function) : function.takeError();
}

Expected<Model> ModelStore::add(const ModelInput &input, MLIRContext *host) {
  if (Error error = loadStandalone(input, host).moveInto(loaded.emplace_back()))
    return error;
  return add(*loaded.back().module, "");
}
