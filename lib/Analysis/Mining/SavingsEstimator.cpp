//===- SavingsEstimator.cpp - What fusing a region saves ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SavingsEstimator.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace rlx;

SavingsEstimator::SavingsEstimator(const Dependences &dependences,
                                   const FusionPrices &prices)
    : dependences(dependences), device(prices.device), extents(prices.step),
      isSized(dependences.graph.size()) {
  bool isFirst = true;
  for (NodeId node = 0; node < isSized.size(); ++node) {
    Operation *op = dependences.graph.getOp(node);
    if (!op || isa<NodeOp>(op))
      continue;
    if (std::exchange(isFirst, false))
      extents = getInitialExtents(op, prices.step);
    bindResults(op, extents);
    isSized[node] = !findUnsizedType(op);
  }
}

double SavingsEstimator::getSavedBytes(Members members) const {
  auto ops = llvm::map_to_vector(
      members, [&](NodeId node) { return dependences.graph.getOp(node); });
  auto isOutside = [&](Operation *op) { return !llvm::is_contained(ops, op); };
  double saved = 0;
  llvm::SmallMapVector<Value, double, 8> inputs;
  for (Operation *op : ops) {
    double own = 0;
    for (OpOperand &operand : op->getOpOperands()) {
      double bytes = getBytesRead(operand, extents);
      own += bytes;
      if (isOutside(operand.get().getDefiningOp()))
        inputs[operand.get()] = std::max(inputs[operand.get()], bytes);
    }
    for (OpResult result : op->getResults()) {
      double bytes = getBytesWritten(result, extents);
      own += bytes;
      saved -= leavesRegion(result, isOutside) ? bytes : 0;
    }
    saved += isFree(op, extents) ? 0 : own;
  }
  for (double bytes : llvm::make_second_range(inputs))
    saved -= bytes;
  return saved;
}

void SavingsEstimator::add(Members members, Saving &saving) const {
  for (NodeId node : members)
    saving.launches += dependences.getKind(node) != FusionKind::View;
  --saving.launches;
  if (llvm::all_of(members, [&](NodeId node) { return isSized[node]; }))
    saving.bytes += getSavedBytes(members);
  else
    saving.lacksSizes = true;
}
