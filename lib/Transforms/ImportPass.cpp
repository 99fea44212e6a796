//===- ImportPass.cpp - rlx-import ----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Options.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

namespace rlx {
#define GEN_PASS_DEF_IMPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

static Error importMlir(const ModelInput &input, ModuleOp module) {
  // A trial run finds the dialects, which a running pass may not load.
  MLIRContext *context = module.getContext();
  StringRef path = input.buffer->getBufferIdentifier();
  Expected<StandaloneModel> trial = loadStandalone(input, context);
  if (!trial)
    return trial.takeError();
  for (Dialect *dialect : trial->context->getLoadedDialects())
    if (!context->getLoadedDialect(dialect->getNamespace()))
      return inputError(path, "needs the " + dialect->getNamespace() +
                                  " dialect, which is not loaded; give the "
                                  "file to the tool as its input");

  auto parsed =
      parseSourceString<ModuleOp>(input.buffer->getBuffer(), context, path);
  if (!parsed)
    return inputError(path, "cannot be parsed in this tool");
  for (NamedAttribute attribute : (*parsed)->getDialectAttrs())
    module->setAttr(attribute.getName(), attribute.getValue());
  module->setLoc(parsed->getLoc());
  module.getBody()->getOperations().splice(module.end(),
                                           parsed->getBody()->getOperations());
  return Error::success();
}

namespace {
struct ImportPass : rlx::impl::ImportPassBase<ImportPass> {
  using Base::Base;

  Error run() {
    if (path.empty())
      return optionError("path", "name the model to import");
    Expected<ModelInput> input = openModel(path);
    if (!input)
      return input.takeError();
    return input->kind == ModelInput::Kind::Config
               ? importCheckpoint(*input, getOperation())
               : importMlir(*input, getOperation());
  }

  void runOnOperation() override {
    if (failed(report(run(), getOptionsLoc(*this, &getContext()))))
      signalPassFailure();
  }
};
} // namespace
