//===- Routes.cpp - Which variant runs each op ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Routes.h"

#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace rlx;

std::optional<Workload> rlx::getWorkload(Operation *op,
                                         const Extents &extents) {
  const Step &step = extents.getStep();
  if (auto attention = dyn_cast<AttentionOp>(op))
    return Workload{Workload::Kind::Attention,
                    {step.sequences * attention.getHeads(),
                     extents.getRows(attention.getQuery()) / step.sequences, 0},
                    getFormat(attention.getQuery()),
                    getFormat(attention.getCache()),
                    {attention.getCache().getType().getDim(),
                     attention.getCache().getType().getValueDim()}};
  if (auto experts = dyn_cast<ExpertLinearOp>(op)) {
    int64_t choices =
        llvm::checkedMul(extents.getRows(experts.getIds()), experts.getTopK())
            .value_or(INT64_MAX);
    return Workload{
        .kind = Workload::Kind::Matmul,
        .shape = {llvm::divideCeilSigned(choices, experts.getExperts()),
                  getWidth(experts.getInput()), getWidth(experts)},
        .activation = getFormat(experts.getInput()),
        .weight = getFormat(experts.getWeight()),
        .isExpert = true};
  }
  std::optional<Matmul> matmul = findMatmul(op);
  if (!matmul)
    return std::nullopt;
  return Workload{Workload::Kind::Matmul,
                  {getLaunchRows(op, extents), getWidth(matmul->input),
                   getWidth(op->getResult(0))},
                  getFormat(matmul->input),
                  getFormat(matmul->weight),
                  /*headDims=*/{},
                  matmul->isWeightByColumns};
}

void Routes::add(Operation *root, Step step,
                 function_ref<void(Operation *, const Route &)> visit) {
  Extents extents(step);
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    bindResults(op, extents);
    std::optional<Workload> workload = getWorkload(op, extents);
    if (!workload)
      return;
    auto found = llvm::find_if(routes, [&](const Route &route) {
      return route.workload == *workload;
    });
    Route &route =
        found != routes.end()
            ? *found
            : routes.emplace_back(Route{*workload, table->decide(*workload)});
    route.sites.insert(nameSite(op));
    if (visit)
      visit(op, route);
  });
}
