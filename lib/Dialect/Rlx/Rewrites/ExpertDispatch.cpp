//===- ExpertDispatch.cpp - Experts that groups of ranks share ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ExpertDispatch.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace rlx;

/// The ops that have a vector for each token and choice, first to last.
static SmallVector<Operation *> findChain(BlendOp blend) {
  SmallVector<Operation *> chain;
  for (Value value = blend.getInput(); getShape(value.getType()).size() == 3;) {
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumOperands() == 0)
      return {};
    chain.insert(chain.begin(), op);
    value = op->getOperand(0);
  }
  return chain;
}

static SiteAttr nameLike(BlendOp blend, StringRef role) {
  SiteAttr site = blend.getSiteAttr();
  if (!site)
    return nullptr;
  StringRef block = site.getName().getValue().split('.').first;
  return SiteAttr::get(blend.getContext(),
                       StringAttr::get(blend.getContext(), block + "." + role),
                       site.getLayer());
}

void rlx::dispatchExperts(BlendOp blend, Sharder &sharder) {
  SmallVector<Operation *> chain = findChain(blend);
  auto first = chain.empty() ? nullptr : dyn_cast<ExpertLinearOp>(chain[0]);
  if (!first)
    return;
  Parallelism sizes = sharder.getParallelism();
  Value input = first.getInput(), ids = first.getIds();
  llvm::SmallSetVector<Value, 2> weights;
  for (Operation *op : chain)
    if (auto product = dyn_cast<ExpertLinearOp>(op);
        product && product.getScales())
      weights.insert(product.getScales());
  if (blend.getWeights())
    weights.insert(blend.getWeights());

  // A rank that has a part of every expert takes whole tokens, as without `dp`.
  bool takesChoices = sizes.ep > 1;
  int64_t width = takesChoices ? 1 : first.getTopK();
  int64_t local = first.getExperts();
  int64_t experts =
      local * sizes.ep + (takesChoices ? first.getZeroExperts() : 0);
  SmallVector<Value> sent{input, ids};
  llvm::append_range(sent, weights);
  SmallVector<Type> routes;
  for (Value route : llvm::drop_begin(sent))
    routes.push_back(cast<RankedTensorType>(route.getType())
                         .clone({ShapedType::kDynamic, width}));

  OpBuilder builder(first);
  auto dispatch = AllToAllOp::create(
      builder, first.getLoc(), input.getType(), routes, input, ids,
      weights.getArrayRef(), /*combine=*/false, sizes.tp, sizes.dp, experts,
      local, nameLike(blend, "dispatch"));
  for (Operation *op : chain) {
    Sharder::setSize(op->getResult(0), /*axis=*/1, width);
    if (auto product = dyn_cast<ExpertLinearOp>(op); product && takesChoices) {
      product.removeRanksAttr();
      product.removeZeroExpertsAttr();
    }
  }
  chain.push_back(blend);
  for (Operation *op : chain)
    for (auto [own, received] : llvm::zip_equal(sent, dispatch.getResults()))
      op->replaceUsesOfWith(own, received);

  builder.setInsertionPointAfter(blend);
  auto combine = AllToAllOp::create(
      builder, blend.getLoc(), blend.getType(), TypeRange(), blend.getResult(),
      ids, ValueRange(), /*combine=*/true, sizes.tp, sizes.dp, experts, local,
      nameLike(blend, "combine"));
  blend.getResult().replaceAllUsesExcept(combine.getResult(), combine);
  sharder.setSummands(combine.getResult(), sizes.getGroupRanks());
}

void rlx::checkDispatched(ArrayRef<Value> weights) {
  for (Value weight : weights) {
    for (Operation *user : weight.getUsers()) {
      auto product = dyn_cast<ExpertLinearOp>(user);
      if (product && product.getIds().getDefiningOp<AllToAllOp>())
        continue;
      user->emitError("cannot shard with dp: only experts that are a chain of "
                      "rlx.expert_linear, up to an rlx.blend, can take the "
                      "tokens of other groups");
      return;
    }
  }
}
