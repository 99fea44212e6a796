//===- ShardPass.cpp - rlx-shard ------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/FalliblePass.h"

namespace rlx {
#define GEN_PASS_DEF_SHARDPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct ShardPass : FalliblePass<rlx::impl::ShardPassBase<ShardPass>> {
  using FalliblePass::FalliblePass;

  Error run() override {
    Expected<Parallelism> sizes = parseParallelism(tp, ep, dp);
    return sizes ? shard(getOperation(), *sizes) : sizes.takeError();
  }
};
} // namespace
