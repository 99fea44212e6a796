//===- Variants.cpp - The variant that runs a region ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Variants.h"

#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;

Operation *rlx::findWidestAnchor(ArrayRef<Operation *> ops) {
  Operation *widest = nullptr;
  for (Operation *op : ops)
    if (isDispatched(op) && (!widest || getWidth(op->getResult(0)) >
                                            getWidth(widest->getResult(0))))
      widest = op;
  return widest;
}

/// What `rlx-dispatch` chose, if that was for this arch and bucket and is
/// legal.
static std::optional<Choice> findRecorded(Operation *op,
                                          const Workload &workload,
                                          const DispatchTable &table) {
  auto route = op->getContext()
                   ->getLoadedDialect<RlxDialect>()
                   ->getRouteAttrHelper()
                   .getAttr(op);
  if (!route || route.getArch() != table.target.arch ||
      route.getBucket() != stringify(workload.getBucket()))
    return std::nullopt;
  std::optional<Choice> recorded =
      llvm::expectedToOptional(Choice::parse(route.getChoice()));
  bool isLegal =
      recorded && findObstacle(*recorded, workload, table.target,
                               table.getOptions(workload).allowsLibraryCalls)
                      .empty();
  return isLegal ? recorded : std::nullopt;
}

std::optional<Choice> rlx::chooseVariant(ArrayRef<Operation *> ops,
                                         const DispatchTable &table,
                                         const Extents &extents,
                                         BatchForm batch) {
  Operation *op = findWidestAnchor(ops);
  if (!op)
    return std::nullopt;
  std::optional<Workload> workload = getWorkload(op, extents);
  if (!workload)
    return std::nullopt;
  // The keys of a ragged batch have no bound that scratch could be sized for.
  if (batch.isRagged)
    workload->expandedDims = {};
  Decision decision = table.decide(*workload);
  if (decision.origin == Origin::Pin)
    return decision.choice;
  return findRecorded(op, *workload, table).value_or(decision.choice);
}
