//===- EstimateTransfers.cpp - Collectives, by their fits -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Estimator.h"

#include "DeviceRates.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

/// Beyond this, engines leave the all-reduce to NCCL.
static constexpr int64_t mostRanksOfEngine = 8;

std::optional<double> Estimator::estimateTransfer(Operation *op) const {
  if (!isa<AllReduceOp, AllGatherOp, NormOp, SparsifyOp>(op) ||
      !device.linkGBps)
    return std::nullopt;
  LinkTraffic sent = cast<CostOpInterface>(op).getLinkTraffic(extents);
  if (sent.bytes <= 0)
    return std::nullopt;

  // The traffic is that of a ring, which an all-reduce goes around twice.
  bool isGather = isa<AllGatherOp>(op);
  auto ranks = static_cast<double>(sent.ranks);
  LinkShape shape{ranks, sent.bytes * ranks / (ranks - 1) / (isGather ? 1 : 2)};
  Operands bf16 = getTableFormat("bf16");
  std::optional<double> us;
  if (!isGather && sent.ranks <= mostRanksOfEngine)
    us = lookUp({AllReduceShape{shape}, bf16,
                 engine == stringify(TimedKernel::Sglang) ? TimedKernel::Sglang
                                                          : TimedKernel::Vllm});
  if (!us)
    us = lookUp({CollectiveShape{shape}, bf16,
                 isGather ? TimedKernel::AllGather : TimedKernel::AllReduce});
  if (!us)
    return std::nullopt;
  return std::max(*us, calibration.launchUs +
                           std::max(getLinkUs(device, sent),
                                    getMemoryUs(device, 2 * shape.bytes)));
}
