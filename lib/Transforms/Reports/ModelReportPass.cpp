//===- ModelReportPass.cpp - rlx-model-report -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ReportPass.h"
#include "Rlx/Analysis/Remedies.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/ModelReport.h"
#include "Rlx/Transforms/Passes.h"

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

  Error run() override {
    Expected<SmallVector<int64_t>> batches = parseBatches(*rows);
    if (!batches)
      return batches.takeError();
    Expected<int64_t> tokens = parseContext(context);
    if (!tokens)
      return tokens.takeError();
    Expected<ReportSetup> setup = setUp({});
    if (!setup)
      return setup.takeError();
    if (!setup->device.memoryGB)
      return optionError("memory-gb", "needed, since " + setup->device.name +
                                          " has no memory_gb");
    // Unless asked about a batch, the question is whether the model runs at
    // all.
    int64_t asked = rows.empty() ? 1 : *llvm::max_element(*batches);
    Fit fit = analyzeFit(setup->model, setup->device, *batches, asked, *tokens);
    if (fit.misfit)
      findSmallestTp(*fit.misfit, fit.model, setup->device,
                     listWorkingSizes(*setup).tp, [&](Parallelism sizes) {
                       return setup->store.reshard(sizes, target);
                     });
    return emit(*setup, fit, fit.model.open);
  }
};
} // namespace
