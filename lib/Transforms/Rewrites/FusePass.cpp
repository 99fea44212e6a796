//===- FusePass.cpp - rlx-fuse --------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Transforms/Fuse.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/FalliblePass.h"
#include "Transforms/Options/PreparedModel.h"

namespace rlx {
#define GEN_PASS_DEF_FUSEPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

static void apply(const FusionPlan &plan) {
  for (Operation *op : plan.order) {
    Block *block = op->getBlock();
    if (block->back().hasTrait<OpTrait::IsTerminator>() && op != &block->back())
      op->moveBefore(&block->back());
    else if (op != &block->back())
      op->moveAfter(&block->back());
  }
  for (ArrayRef<Operation *> region : plan.regions)
    fuse(region);
}

void rlx::fuseAll(Operation *root, const FusionPrices &prices,
                  int64_t minCount) {
  // Each round takes ops from regions that overlapped, and leaves smaller ones.
  while (true) {
    FusionPlan plan = planFusions(DataflowGraph(root), minCount, prices);
    apply(plan);
    if (!plan.isComplete)
      emitWarning(
          root->getLoc(),
          "the search for fusions was cut short, so some ops are left unfused");
    if (plan.regions.empty() || !plan.isComplete)
      return;
  }
}

namespace {
struct FusePass : FalliblePass<rlx::impl::FusePassBase<FusePass>> {
  using FalliblePass::FalliblePass;

  Error run() override {
    Expected<int64_t> count = parseCount("min-count", minCount, 1, INT32_MAX);
    if (!count)
      return count.takeError();
    Expected<Device> gpu = parseDevice(device, /*memoryGb=*/"");
    if (!gpu)
      return gpu.takeError();
    Expected<Step> step = planOneStep(getStepOptions(), getOptionsLoc());
    if (!step)
      return step.takeError();

    if (Error error = selectRoots(getOperation(), "", step->mode).takeError())
      return error;

    DenseSet<Operation *> earlier;
    getOperation().walk([&](FusedOp op) { earlier.insert(op); });
    fuseAll(getOperation(), {*gpu, *step}, *count);
    getOperation().walk([&](FusedOp op) {
      if (earlier.contains(op))
        return;
      int64_t ops = llvm::range_size(op->getRegion(0).getOps()) - 1;
      addStatistic("fused-regions", "Fused regions that were made");
      addStatistic("fused-ops", "Ops inside those regions", ops);
      remark::passed(op.getLoc(), nameRemark("Fused"))
          << remark::add("fused {0} ops into one kernel", ops);
    });
    return Error::success();
  }
};
} // namespace
