//===- SlowPaths.cpp - What a fallback adds to the bound ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Analysis/Venn/VennDetail.h"
#include "DeviceRates.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

static int64_t getSize(const SiteKey &site, StringRef param) {
  ParamValue value = site.findParam(param).value_or(int64_t{0});
  const auto *size = std::get_if<int64_t>(&value);
  return size ? *size : 0;
}

/// Every query meets every key, and the scores are written, read and written by
/// the softmax, and read again.
static double addScores(Cost &cost, Operation *op, const SiteKey &site,
                        const Extents &extents) {
  if (auto dense = dyn_cast<DenseAttentionOp>(op)) {
    // It is priced for every pair already.
    double bytes = extents.getBytes(dense.getQuery()) *
                   static_cast<double>(dense.countKeys()) /
                   static_cast<double>(getWidth(dense.getQuery()));
    cost.bytes += 4 * bytes;
    return bytes;
  }
  const Step &step = extents.getStep();
  std::optional<int64_t> reach = cast<CostOpInterface>(op).getCacheReach();
  auto heads = static_cast<double>(getSize(site, "heads"));
  double pairs = 0;
  for (const Step &part : step.getParts())
    pairs +=
        part.countVisibleKeys(reach) * static_cast<double>(part.getNewTokens());
  double bytes = heads * pairs * getFormat(op->getOperand(0)).getBits() / 8;
  cost.bytes += 4 * bytes;
  cost.flops += 2 * heads * (pairs - step.countQueryKeyPairs(reach)) *
                static_cast<double>(getSize(site, "head_dim") +
                                    getSize(site, "value_dim"));
  return bytes;
}

SlowCost rlx::priceSlowPath(Temporary temporary, Operation *op,
                            const SiteKey &site, const Extents &extents,
                            const Device &device) {
  SlowCost slow{getBound(op, extents, device)};
  Cost &cost = slow.cost;
  auto projection = dyn_cast<ProjectionOpInterface>(op);
  double decodedBytes = 0;
  if (temporary == Temporary::Scores && isa<CostOpInterface>(op)) {
    slow.temporaryBytes = addScores(cost, op, site, extents);
  } else if (temporary == Temporary::Weights && projection &&
             getFormat(projection.getMatrix().get()).isQuantized()) {
    // A launch of its own decodes all of the weight, whichever experts are
    // used.
    OpOperand &weight = projection.getMatrix();
    double stored = extents.getBytes(weight.get());
    slow.temporaryBytes = 2 * countElements(getShape(weight.get().getType()));
    cost.bytes +=
        getBytesRead(weight, extents) * (slow.temporaryBytes / stored - 1);
    decodedBytes = stored + slow.temporaryBytes;
  } else {
    return slow;
  }
  cost.timeUs =
      std::max({cost.timeUs, getMemoryUs(device, cost.bytes),
                getComputeUs(device, ComputeClass::BF16, cost.flops)}) +
      getMemoryUs(device, decodedBytes);
  cost.bytes += decodedBytes;
  return slow;
}
