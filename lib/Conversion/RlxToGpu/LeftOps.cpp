//===- LeftOps.cpp - The ops that stay on the host ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "ToGpu.h"

using namespace mlir;
using namespace rlx;

/// The host and the kernels hold such a value differently, and nothing converts
/// it. A weight or a batch can be given to each in its own form.
static bool cannotCross(Value value) {
  if (isa<SequenceStateType>(value.getType()))
    return true;
  return isa<QuantizedType, WeightType>(value.getType()) &&
         isa<OpResult>(value) && !value.getDefiningOp<ParamOp>();
}

static LeftOps findUnsupported(FunctionOpInterface function, Step step,
                               BatchForm batch) {
  PlanExtents sizes(function, step, batch);
  LeftOps left;
  for (Operation &outer : function.front().without_terminator())
    for (Operation *op : getComputingOps(&outer))
      if (std::string obstacle = sizes.findObstacle(op); !obstacle.empty())
        left.try_emplace(&outer, obstacle);
  return left;
}

LeftOps rlx::findLeftOps(FunctionOpInterface function, Step step,
                         BatchForm batch) {
  for (const auto &[op, obstacle] : findUnsupported(function, step, batch))
    if (isa<FusedOp>(op))
      unfuse(op);

  LeftOps left = findUnsupported(function, step, batch);
  Block &body = function.front();
  auto leave = [&](Operation *op) {
    op = op ? body.findAncestorOpInBlock(*op) : nullptr;
    if (op && op != &body.back())
      left.try_emplace(op, "it shares a cache or quantized values with an op "
                           "that has no kernel");
  };
  for (size_t next = 0; next < left.size(); ++next) {
    left.begin()[next].first->walk([&](Operation *op) {
      for (Value value :
           llvm::concat<Value>(op->getOperands(), op->getResults())) {
        if (!cannotCross(value))
          continue;
        leave(value.getDefiningOp());
        llvm::for_each(value.getUsers(), leave);
      }
    });
  }
  return left;
}
