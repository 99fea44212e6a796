//===- LowerPass.cpp - rlx-lower, and its first stage ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "LoweringPass.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Transforms/Passes.h"
#include "Runtime/Bundle/BundleJson.h"
#include "Target/Serialize.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rlx {
#define GEN_PASS_DEF_LOWERPASS
#define GEN_PASS_DEF_TOGPUPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

void rlx::insertLoweringDialects(DialectRegistry &registry) {
  insertHostDialects(registry);
  insertKernelDialects(registry);
  insertTargetDialects(registry);
}

void rlx::addKernelStages(OpPassManager &manager) {
  OpPassManager &kernels = manager.nest<mlir::gpu::GPUModuleOp>();
  kernels.addPass(createLowerTilesPass());
  kernels.addPass(createAllocateSharedPass());
  kernels.addPass(createKernelsToLlvmPass());
}

FunctionOpInterface rlx::findLowered(ModuleOp module, StringRef target,
                                     Mode mode) {
  for (auto function : module.getOps<FunctionOpInterface>())
    if (auto step = function->getAttrOfType<DictionaryAttr>(stepMark))
      if (target.empty() ? mode != Mode::Draft || function.getName() != "main"
                         : function.getName() == target)
        return function;
  return {};
}

Expected<BatchOptions> BatchOptions::parse(StringRef maxRows,
                                           StringRef pageTokens,
                                           const StepOptions &steps) {
  BatchOptions options{.hasMode = !steps.modes.empty()};
  if (Error error = parseCount("max-rows", maxRows, 0, limits::rows)
                        .moveInto(options.mostRows))
    return error;
  if (Error error =
          parseCount("page-tokens", pageTokens, rlx::pageTokens, mostPageTokens)
              .moveInto(options.form.tokensPerPage))
    return error;
  options.form.isRagged = options.mostRows != 0;
  if (options.form.isRagged &&
      steps.rows.size() + steps.verifyRows.size() + steps.prefillRows.size() !=
          0)
    return optionError("max-rows",
                       "give either this or an exact number of rows");
  // A prefill would otherwise have only its own tokens as its context.
  if (Error error = parseCount("context", steps.context, 4096, limits::context)
                        .moveInto(options.context))
    return error;
  return options;
}

Step BatchOptions::adjust(Step step) const {
  if (!form.isRagged)
    return step;
  // In both, any row may want its logits.
  bool decodes =
      hasMode && step.mode != Mode::Prefill && step.mode != Mode::Verify;
  if (!decodes)
    return Step::get(Mode::Verify, mostRows, context);
  return Step::get(step.mode == Mode::Draft ? Mode::Draft : Mode::MultiSeq,
                   mostRows, context);
}

namespace {
struct ToGpuPass : LoweringPass<rlx::impl::ToGpuPassBase<ToGpuPass>> {
  using LoweringPass::LoweringPass;

  Error dispatch(const Device &gpu, Routes &routes, Step step) override {
    // Kernels that were written by hand may come alone.
    ModuleOp module = getOperation();
    if (module.getOps<FunctionOpInterface>().empty() &&
        !module.getOps<mlir::gpu::GPUModuleOp>().empty())
      return Error::success();
    Expected<Prepared> prepared = prepareTarget(module, gpu, routes, step);
    if (!prepared || !prepared->function)
      return prepared.takeError();
    if (!prepared->function.getFunctionBody().hasOneBlock())
      return inputError(prepared->function.getLoc(),
                        "cannot compile a function that has several blocks");

    LeftOps left =
        findLeftOps(prepared->function, prepared->step, prepared->batch);
    // An imported model has many ops in one place, and for one reason.
    llvm::DenseSet<std::pair<Location, StringRef>> said;
    for (const auto &[op, reason] : left)
      if (said.insert({op->getLoc(), reason}).second)
        emitRemark(op->getLoc())
            << op->getName() << " stays on the host: " << reason;
    addStatistic("left", "Ops that stay on the host", std::ssize(left));
    return convertToGpu(prepared->function, prepared->step, *routes.table,
                        prepared->batch, &left);
  }
};

struct LowerPass : FalliblePass<rlx::impl::LowerPassBase<LowerPass>> {
  using FalliblePass::FalliblePass;

  OpPassManager buildStages() const {
    auto list = [](const auto &option) {
      return SmallVector<std::string>(option.begin(), option.end());
    };
    OpPassManager stages(ModuleOp::getOperationName());
    stages.addPass(createToGpuPass(
        {target, list(dims), cache, list(variant), libraryCalls, list(modes),
         list(verifyRows), list(prefillRows), device, context, list(rows), tp,
         ep, kvDtype, list(precision), maxRows, pageTokens, list(sites)}));
    if (stopAfter == "kernels")
      return stages;
    addKernelStages(stages);
    if (stopAfter == "llvm")
      return stages;
    stages.addPass(createToBinaryPass({keepIr}));
    stages.addPass(createLowerBuffersPass());
    return stages;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    buildStages().getDependentDialects(registry);
  }

  Error run() override {
    if (!stopAfter.empty())
      if (Error error = checkChoices("stop-after", stopAfter.getValue(),
                                     {"kernels", "llvm"}))
        return error;
    if (candidates)
      return optionError("candidates",
                         "they need a folder; give this to --rlx-compile");
    OpPassManager stages = buildStages();
    if (failed(runPipeline(stages, getOperation())))
      signalPassFailure();
    return Error::success();
  }
};
} // namespace
