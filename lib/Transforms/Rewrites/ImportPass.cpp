//===- ImportPass.cpp - rlx-import ----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/FalliblePass.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {
#define GEN_PASS_DEF_IMPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct ImportPass : FalliblePass<rlx::impl::ImportPassBase<ImportPass>> {
  using FalliblePass::FalliblePass;

  Error run() override {
    if (path.empty())
      return optionError("path", "name the model to import");
    Expected<ModelInput> input = openModel(path);
    if (!input)
      return input.takeError();
    return importInto(*input, getOperation());
  }
};
} // namespace
