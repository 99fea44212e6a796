//===- ImportPass.cpp - rlx-import ----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Options.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {
#define GEN_PASS_DEF_IMPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct ImportPass : rlx::impl::ImportPassBase<ImportPass> {
  using Base::Base;

  Error run() {
    if (path.empty())
      return optionError("path", "name the model to import");
    Expected<ModelInput> input = openModel(path);
    if (!input)
      return input.takeError();
    return importInto(*input, getOperation());
  }

  void runOnOperation() override {
    if (failed(report(run(), getOptionsLoc(*this, &getContext()))))
      signalPassFailure();
  }
};
} // namespace
