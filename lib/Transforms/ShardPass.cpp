//===- ShardPass.cpp - rlx-shard ------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Options.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Transforms/Passes.h"

namespace rlx {
#define GEN_PASS_DEF_SHARDPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct ShardPass : rlx::impl::ShardPassBase<ShardPass> {
  using Base::Base;

  void runOnOperation() override {
    Expected<Parallelism> sizes = parseParallelism(tp, ep);
    if (failed(report(sizes ? shard(getOperation(), *sizes) : sizes.takeError(),
                      getOptionsLoc(*this, &getContext()))))
      signalPassFailure();
  }
};
} // namespace
