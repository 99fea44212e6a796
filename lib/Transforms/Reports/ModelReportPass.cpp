//===- ModelReportPass.cpp - rlx-model-report -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Analysis/Venn/EngineFit.h"
#include "Report/Venn/StarterManifest.h"
#include "ReportPass.h"
#include "Rlx/Analysis/Remedies.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Report/ModelReport.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/Options/LibraryOption.h"
#include "llvm/Support/FileSystem.h"

namespace rlx {
#define GEN_PASS_DEF_MODELREPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct ModelReportPass
    : ReportPass<rlx::impl::ModelReportPassBase<ModelReportPass>> {
  using ReportPass::ReportPass;

  Error writeStarter(const ReportSetup &setup);
  Error run() override;
};
} // namespace

Error ModelReportPass::writeStarter(const ReportSetup &setup) {
  if (starter.empty())
    return Error::success();
  // It is there to be edited.
  if (!check && llvm::sys::fs::is_regular_file(starter))
    return inputError(starter,
                      "the file exists, and a starter manifest replaces none");
  return setup.output.emitBeside(
      starter, printStarterManifest(setup.model, setup.device,
                                    getVocabulary(&getContext())));
}

Error ModelReportPass::run() {
  Expected<SmallVector<int64_t>> batches = parseBatches(*rows);
  if (!batches)
    return batches.takeError();
  Expected<int64_t> tokens = parseContext(context);
  if (!tokens)
    return tokens.takeError();
  if (!utilization.empty() && library.empty())
    return optionError("utilization", "needs the option library");
  Expected<std::optional<double>> share = parseUtilization(utilization);
  if (!share)
    return share.takeError();
  Expected<ReportSetup> setup =
      setUpStore(spellOptions(library, utilization, starter));
  if (!setup)
    return setup.takeError();
  auto &[out, gpu, store, module, model] = *setup;
  if (!gpu.memoryGB)
    return optionError("memory-gb",
                       "needed, since " + gpu.name + " has no memory_gb");

  SharedLibrary kernels;
  std::optional<Engine> engine;
  std::optional<EngineFit> engineFit;
  if (!library.empty()) {
    if (Error error = loadChosenLibrary(library, gpu, &getContext(), out)
                          .moveInto(kernels))
      return error;
    engine = {&*kernels, &gpu, *share};
    Expected<Model> held = store.load(engine);
    if (!held)
      return held.takeError();
    engineFit = analyzeEngineFit(*held, {*kernels, gpu}, *tokens);
  }
  // The other figures are the checkpoint's, if it shards without the engine.
  if (Error error = store.load().moveInto(model)) {
    if (!engine)
      return error;
    llvm::consumeError(std::move(error));
    model = llvm::cantFail(store.load(engine));
    model.info.assumptions.push_back(
        "The checkpoint cannot be sharded this way as it stands, so all sizes "
        "are those of the engine.");
  }

  // Unless asked about a batch, the question is whether the model runs at all.
  int64_t asked = rows.empty() ? 1 : *llvm::max_element(*batches);
  Fit fit = analyzeFit(model, gpu, *batches, asked, *tokens);
  fit.engine = std::move(engineFit);
  if (fit.misfit)
    findSmallestTp(*fit.misfit, fit.model, gpu, listWorkingSizes(*setup).tp,
                   [&](Parallelism sizes) { return store.reshard(sizes); });
  if (Error error = writeStarter(*setup))
    return error;
  return emit(*setup, fit, fit.model.open);
}
