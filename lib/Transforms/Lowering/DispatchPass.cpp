//===- DispatchPass.cpp - rlx-dispatch ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/DispatchingPass.h"

namespace rlx {
#define GEN_PASS_DEF_DISPATCHPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct DispatchPass
    : DispatchingPass<rlx::impl::DispatchPassBase<DispatchPass>> {
  using DispatchingPass::DispatchingPass;

  Error dispatch(const Device &, Routes &routes, Step step) override {
    Builder b(&getContext());
    auto helper =
        getContext().getLoadedDialect<RlxDialect>()->getRouteAttrHelper();
    auto record = [&](Operation *op, const Route &route) {
      helper.setAttr(op,
                     b.getAttr<RouteAttr>(routes.table->target.arch,
                                          stringify(route.workload.getBucket()),
                                          route.decision.choice.str(),
                                          stringify(route.decision.origin)));
      addStatistic("dispatched-ops", "Ops that were given a variant");
      addStatistic("tuned-ops", "Ops whose variant came from the tuning cache",
                   route.decision.origin == Origin::Cache);
      remark::analysis(op->getLoc(), nameRemark("Dispatched"))
          << remark::metric("Site", nameSite(op))
          << remark::metric("Variant", route.decision.choice.str())
          << remark::metric("Origin", stringify(route.decision.origin));
    };
    Expected<SmallVector<Operation *>> roots =
        step.mode == Mode::Draft ? selectRoots(getOperation(), "", step.mode)
                                 : SmallVector<Operation *>{getOperation()};
    if (!roots)
      return roots.takeError();
    for (Operation *root : *roots)
      routes.add(root, step, record);
    return Error::success();
  }
};

} // namespace
