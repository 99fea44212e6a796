//===- DispatchPasses.cpp - rlx-dispatch, and its report ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "DispatchingPass.h"
#include "KernelSpecs.h"
#include "ReportPass.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/DispatchReport.h"
#include "Rlx/Transforms/Passes.h"

namespace rlx {
#define GEN_PASS_DEF_DISPATCHPASS
#define GEN_PASS_DEF_DISPATCHREPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct DispatchPass
    : DispatchingPass<rlx::impl::DispatchPassBase<DispatchPass>> {
  using DispatchingPass::DispatchingPass;

  Error run(const Device &, Routes &routes, Step step) override {
    Builder b(&getContext());
    auto helper =
        getContext().getLoadedDialect<RlxDialect>()->getRouteAttrHelper();
    routes.add(getOperation(), step, [&](Operation *op, const Route &route) {
      helper.setAttr(op,
                     b.getAttr<RouteAttr>(routes.table->target.arch,
                                          stringify(route.workload.getBucket()),
                                          route.decision.choice.str(),
                                          stringify(route.decision.origin)));
    });
    return Error::success();
  }
};

struct DispatchReportPass
    : ReportPass<rlx::impl::DispatchReportPassBase<DispatchReportPass>> {
  using ReportPass::ReportPass;

  Error run() override {
    Location loc = getOptionsLoc(*this, &getContext());
    std::vector<std::string> own =
        spellOptions(cache, variant, modes, verifyRows, prefillRows);
    if (libraryCalls)
      own.emplace_back("library-calls");
    Expected<ReportSetup> setup = setUpModule(std::move(own));
    if (!setup)
      return setup.takeError();
    setup->output.protect(cache);
    Expected<DispatchTable> table = setUpDispatch(
        setup->device,
        {cache, *variant, libraryCalls, /*readsUsersCache=*/!check}, loc);
    if (!table)
      return table.takeError();

    Model model;
    if (!llvm::errorToBool(
            selectRoots(setup->module, "", Mode::Draft).takeError()))
      model.draft.emplace();
    Expected<std::vector<Step>> steps = planSteps(
        {*modes, *rows, *verifyRows, *prefillRows, context}, model, loc);
    if (!steps)
      return steps.takeError();
    Routes routes{&*table};
    std::set<std::string> drawn;
    for (Step step : *steps) {
      // Rows that are asked for are the runs that are meant.
      if (modes.empty() && !rows.empty() && step.mode != Mode::Decode &&
          step.mode != Mode::MultiSeq &&
          !(step.mode == Mode::Verify && !verifyRows.empty()) &&
          !(step.mode == Mode::Prefill && !prefillRows.empty()))
        continue;
      Expected<SmallVector<Operation *>> roots =
          selectRoots(setup->module, target, step.mode);
      if (!roots)
        return roots.takeError();
      auto draw = [&](Operation *op, const Route &route) {
        auto function = op->getParentOfType<FunctionOpInterface>();
        if (!setup->output.showsFigures() || !function ||
            !drawn
                 .insert(route.workload.getOpToken() +
                         route.decision.choice.str())
                 .second)
          return;
        if (std::optional<KernelSpec> spec =
                findVariantSpec(op, analyzeExtents(function, step), *table))
          routes.specs.push_back(std::move(*spec));
      };
      for (Operation *root : *roots)
        routes.add(root, step, draw);
    }
    warnOfRefusedPins(routes, loc);
    return setup->output.emit(routes);
  }
};
} // namespace
