//===- Cost.cpp - The roofline --------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Cost.h"

#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;

Extents rlx::analyzeExtents(FunctionOpInterface function, Step step) {
  Extents extents(step);
  for (Operation &op : function.front()) {
    auto costed = dyn_cast<CostOpInterface>(op);
    int64_t rows =
        costed ? costed.getResultRows(extents) : extents.getInputRows(&op);
    for (Value result : op.getResults())
      extents.bindRows(result, rows);
  }
  return extents;
}

Cost &Cost::operator+=(const Cost &other) {
  bytes += other.bytes;
  flops += other.flops;
  timeUs += other.timeUs;
  return *this;
}

Cost rlx::getBound(Operation *op, const Extents &extents,
                   const Device &device) {
  auto costed = dyn_cast<CostOpInterface>(op);
  Cost cost;
  for (OpOperand &operand : op->getOpOperands())
    cost.bytes += costed ? costed.getOperandBytes(operand, extents)
                         : extents.getBytes(operand.get());
  for (OpResult result : op->getResults())
    cost.bytes += costed ? costed.getResultBytes(result, extents)
                         : extents.getBytes(result);
  cost.timeUs = cost.bytes / (device.bandwidthGBps * 1e3);

  cost.flops = costed ? costed.getFlops(extents) : 0;
  if (cost.flops > 0) {
    double peak =
        device.peakTflops.at(device.getUnitFor(costed.getComputeClass()));
    cost.timeUs = std::max(cost.timeUs, cost.flops / (peak * 1e6));
  }
  if (LinkTraffic sent =
          costed ? costed.getLinkTraffic(extents) : LinkTraffic();
      sent.bytes > 0 && device.linkGBps)
    cost.timeUs = std::max(cost.timeUs,
                           sent.bytes / (device.getLinkGBps(sent.ranks) * 1e3));
  return cost;
}

int64_t rlx::getLaunchRows(Operation *op, const Extents &extents) {
  for (Value result : op->getResults())
    if (!getShape(result.getType()).empty())
      return extents.getRows(result);
  return extents.getInputRows(op);
}

bool rlx::isFree(Operation *op, const Extents &extents) {
  auto costed = dyn_cast<CostOpInterface>(op);
  return costed && costed.isFree(extents);
}
