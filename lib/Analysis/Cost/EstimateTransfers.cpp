//===- EstimateTransfers.cpp - Collectives, by their fits -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Estimator.h"

#include "DeviceRates.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

/// Beyond this, engines leave the all-reduce to NCCL.
static constexpr int64_t mostRanksOfEngine = 8;

/// DeepEP's kernels. Ranks that each have a part of every expert need all
/// tokens, and gather and scatter them with NCCL.
static Problem describeExchange(AllToAllOp op, const Extents &extents) {
  using enum TimedKernel;
  auto ranks = static_cast<double>(op.getRanks());
  Operands bf16 = getTableFormat("bf16");
  if (op.getLocalExperts() == op.getExperts())
    return {CollectiveShape{{ranks, op.getLinkTraffic(extents).bytes * ranks /
                                        (ranks - 1)}},
            bf16, op.getCombine() ? ReduceScatter : AllGather};

  // The tables dispatch in FP8 and combine in bf16, so other types count as
  // another width.
  double width = static_cast<double>(getWidth(op.getInput())) *
                 getFormat(op.getInput()).getBits() /
                 (op.getCombine() ? 16 : 8);
  double tokens = static_cast<double>(extents.getRows(op.getIds())) *
                  static_cast<double>(op.getGroups()) / ranks;
  ExchangeShape shape{std::max(tokens, 1.0), width,
                      static_cast<double>(op.getTopK()),
                      static_cast<double>(op.getExperts()), ranks};
  if (extents.getStep().mode == Mode::Prefill)
    return {shape, bf16, op.getCombine() ? CombineNormal : DispatchNormal};
  return {shape, bf16,
          op.getCombine() ? CombineLowLatency : DispatchLowLatency};
}

std::optional<double> Estimator::estimateTransfer(Operation *op) const {
  if (!isa<AllReduceOp, AllGatherOp, AllToAllOp, NormOp, SparsifyOp>(op) ||
      !device.linkGBps)
    return std::nullopt;
  LinkTraffic sent = cast<CostOpInterface>(op).getLinkTraffic(extents);
  if (sent.bytes <= 0)
    return std::nullopt;
  if (auto exchange = dyn_cast<AllToAllOp>(op)) {
    std::optional<double> us = lookUp(describeExchange(exchange, extents));
    if (!us)
      return std::nullopt;
    return std::max(*us, calibration.launchUs +
                             getBound(op, extents, device).timeUs);
  }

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
