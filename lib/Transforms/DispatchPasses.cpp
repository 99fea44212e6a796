//===- DispatchPasses.cpp - rlx-dispatch, and its report ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ReportPass.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/DispatchReport.h"
#include "Rlx/Transforms/DispatchSetup.h"
#include "Rlx/Transforms/Passes.h"

namespace rlx {
#define GEN_PASS_DEF_DISPATCHPASS
#define GEN_PASS_DEF_DISPATCHREPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct DispatchPass : rlx::impl::DispatchPassBase<DispatchPass> {
  using Base::Base;

  Error run(Location loc) {
    Expected<Device> gpu = parseDevice(device, /*memoryGb=*/"");
    if (!gpu)
      return gpu.takeError();
    Expected<Step> step =
        planOneStep({*modes, *rows, *verifyRows, *prefillRows, context}, loc);
    if (!step)
      return step.takeError();
    Expected<DispatchTable> table =
        setUpDispatch(*gpu, {cache, *variant, libraryCalls}, loc);
    if (!table)
      return table.takeError();

    Builder b(&getContext());
    auto helper =
        getContext().getLoadedDialect<RlxDialect>()->getRouteAttrHelper();
    Routes routes{&*table};
    routes.add(getOperation(), *step, [&](Operation *op, const Route &route) {
      helper.setAttr(op,
                     b.getAttr<RouteAttr>(table->target.arch,
                                          stringify(route.workload.getBucket()),
                                          route.decision.choice.str(),
                                          stringify(route.decision.origin)));
    });
    warnOfRefusedPins(routes, loc);
    return Error::success();
  }

  void runOnOperation() override {
    Location loc = getOptionsLoc(*this, &getContext());
    if (failed(report(run(loc), loc)))
      signalPassFailure();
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
      for (Operation *root : *roots)
        routes.add(root, step);
    }
    warnOfRefusedPins(routes, loc);
    return setup->output.emit(routes);
  }
};
} // namespace
