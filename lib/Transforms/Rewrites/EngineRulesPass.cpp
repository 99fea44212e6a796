//===- EngineRulesPass.cpp - rlx-apply-engine-rules -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/FalliblePass.h"
#include "Transforms/Options/LibraryOption.h"
#include "Transforms/Options/PreparedModel.h"

namespace rlx {
#define GEN_PASS_DEF_ENGINERULESPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct EngineRulesPass
    : FalliblePass<rlx::impl::EngineRulesPassBase<EngineRulesPass>> {
  using FalliblePass::FalliblePass;

  Error run() override {
    Expected<Device> gpu = parseDevice(device, /*memoryGb=*/"");
    if (!gpu)
      return gpu.takeError();
    Expected<Preparation> preparation = parsePreparation(
        kvDtype, *precision, tp, ep, /*target=*/{}, /*dims=*/{}, dp);
    if (!preparation)
      return preparation.takeError();
    ReportOutput nothing;
    SharedLibrary engine;
    if (Error error = loadChosenLibrary(library, *gpu, &getContext(), nothing)
                          .moveInto(engine))
      return error;

    ModelStore store(std::move(*preparation));
    if (Error error = store.addTarget(getOperation()))
      return error;
    Expected<Model> model = store.load(Engine{&*engine, &*gpu});
    if (!model)
      return model.takeError();
    for (const AppliedRule &rule : model->info.engine.rules) {
      if (rule.finding == RuleFinding::Refuses)
        return llvm::createStringError(engine->name + " refuses the model. " +
                                       rule.says);
      emitRemark(getOptionsLoc(), rule.says);
    }
    if (auto result = model->main.function->getParentOfType<ModuleOp>();
        result != getOperation())
      getOperation().getBodyRegion().takeBody(result.getBodyRegion());
    return Error::success();
  }
};
} // namespace
