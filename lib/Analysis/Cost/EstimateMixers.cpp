//===- EstimateMixers.cpp - The delta rule and MLA, by their fits ---------===//
// SPDX-License-Identifier: Apache-2.0

// A table times the core of each of these ops. The kernels around that core are
// added here.

#include "Estimator.h"

#include "DeviceRates.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;

static double toDouble(int64_t size) { return static_cast<double>(size); }

namespace {
class MixerEstimator : Estimator {
public:
  explicit MixerEstimator(const Estimator &estimator)
      : Estimator(estimator),
        isPrefill(extents.getStep().mode == Mode::Prefill),
        rows(toDouble(extents.getStep().rows)),
        sequences(toDouble(extents.getStep().sequences)),
        context(
            std::max(toDouble(extents.getStep().context), rows / sequences)) {}

  std::optional<double> estimate(GatedDeltaOp op) const;
  std::optional<double> estimate(IndexSelectOp op) const;
  /// For MLA, with or without sinks.
  template <typename Op>
  std::optional<double> estimate(Op op) const;

private:
  LatentShape describe(double heads, double keyDim, double valueDim) const {
    return {sequences, rows / sequences, context, heads, keyDim, valueDim};
  }
  double getPlainUs(double bytes, double flops = 0) const {
    return calibration.getPlainUs(
        getMemoryUs(device, bytes),
        getComputeUs(device, ComputeClass::BF16, flops));
  }
  std::optional<double> attendExpanded(const LatentShape &shape,
                                       double writtenBytes) const;

  bool isPrefill;
  double rows, sequences, context;
};
} // namespace

std::optional<double> MixerEstimator::estimate(GatedDeltaOp op) const {
  ArrayRef<int64_t> state = op.getState().getType().getShape();
  double heads = toDouble(state[0]), keyDim = toDouble(state[1]);
  double valueDim = toDouble(state[2]);
  DeltaShape shape{sequences,
                   rows / sequences,
                   toDouble(getWidth(op.getKey())) / keyDim,
                   heads,
                   keyDim,
                   valueDim,
                   toDouble(getFormat(op.getState()).getBits()) / 8};
  std::optional<double> us =
      lookUp({shape, getTableFormat("bf16"),
              isPrefill ? TimedKernel::Prefill : TimedKernel::Decode});
  if (!us || !isPrefill)
    return us;
  // Before a scan, a kernel normalizes the queries and keys, and makes the
  // gates.
  return *us + getPlainUs(2 * (2 * extents.getBytes(op.getKey()) +
                               extents.getBytes(op.getA()) +
                               extents.getBytes(op.getB())));
}

std::optional<double> MixerEstimator::estimate(IndexSelectOp op) const {
  LatentCacheType cache = op.getCache().getType();
  // No table has the kernels of a compressed cache.
  if (cache.getRatio() != 1)
    return std::nullopt;
  double dim = toDouble(cache.getDim());
  SparseShape shape{describe(toDouble(getWidth(op.getQuery())) / dim, dim, 0),
                    toDouble(getWidth(op.getResult()))};
  std::optional<double> scoreUs =
      lookUp({shape, getTableFormat("fp8"), TimedKernel::Indexer});
  std::optional<double> selectUs =
      lookUp({shape, getTableFormat("bf16"), TimedKernel::TopK});
  if (!scoreUs || !selectUs)
    return std::nullopt;
  // Decode splits the keys among blocks, as the timed kernel does not.
  if (!isPrefill) {
    Cost bound = getBound(op, extents, device);
    scoreUs = getPlainUs(bound.bytes, bound.flops);
  }
  // While every key is selected, only their indices are written.
  return *scoreUs + (shape.keys > shape.selected
                         ? *selectUs
                         : getPlainUs(extents.getBytes(op.getResult())));
}

/// Expanded keys and values are in bf16, whatever the cache holds.
std::optional<double>
MixerEstimator::attendExpanded(const LatentShape &shape,
                               double writtenBytes) const {
  Operands bf16 = getTableFormat("bf16");
  if (std::optional<double> us =
          lookUp({shape, bf16, TimedKernel::Prefill}, writtenBytes))
    return us;
  // Hopper's table times the absorbed form, at 3.4 times the arithmetic.
  // Engines run ordinary attention there, with a key and a value for each head.
  if (!calibration.findFit({shape, bf16, TimedKernel::Decode}, device))
    return std::nullopt;
  double dims = shape.keyDim + shape.valueDim;
  std::optional<double> us =
      lookUp({PrefillShape{{sequences, shape.queries, shape.heads, shape.heads,
                            dims / 2, 0}},
              bf16},
             4 * rows * shape.heads * dims);
  if (!us || shape.keys == shape.queries)
    return us;
  double cached = shape.keys - shape.queries;
  return *us + getPlainUs(2 * sequences * cached * shape.heads * dims,
                          2 * rows * cached * shape.heads * dims);
}

template <typename Op>
std::optional<double> MixerEstimator::estimate(Op op) const {
  double heads = toDouble(op.getHeads()), latent = toDouble(op.getLatentDim());
  double rope = toDouble(op.getRopeDim());
  double keyWidth = toDouble(getWidth(op.getQuery()));
  double valueWidth = toDouble(getWidth(op.getResult()));
  double selected =
      op.getIndices() ? toDouble(getWidth(op.getIndices())) : context;
  NumberFormat stored = getFormat(op.getCache());
  Operands cache = Operands::get(stored, stored);
  double writtenBytes = rows * (latent + rope) * (2 + cache.weightBytes);
  double weightBytes =
      Operands::get(getFormat(op.getWeight()), stored).weightBytes;
  // A GEMM between `latents` latents for each token and a row of this width.
  auto project = [&](double tokens, double latents, double width) {
    return getPlainUs(latent * width * weightBytes +
                          2 * tokens * (latents * latent + width),
                      2 * tokens * latent * width);
  };

  // A prompt whose every key is selected needs no sparse kernel.
  if (isPrefill && context <= selected) {
    std::optional<double> us = attendExpanded(
        describe(heads, keyWidth / heads + rope, valueWidth / heads),
        writtenBytes);
    if (!us)
      return std::nullopt;
    return std::max(*us, calibration.launchUs) +
           project(sequences * context, 1, keyWidth + valueWidth);
  }

  LatentShape shape = describe(heads, latent + rope, latent);
  std::optional<double> us;
  if (isPrefill) {
    us = lookUp({SparseShape{shape, selected}, getTableFormat("bf16"),
                 TimedKernel::Attention});
  } else {
    shape.keys = std::max(std::min(context, selected), shape.queries);
    us = lookUp({shape, cache, TimedKernel::Decode}, writtenBytes);
  }
  if (!us)
    return std::nullopt;
  // A table's small cache stays in L2; that of a step does not.
  double streamUs =
      getMemoryUs(device, sequences * std::min(context, selected) *
                              shape.keyDim * cache.weightBytes);
  return std::max(*us, calibration.launchUs + streamUs) +
         project(rows, heads, keyWidth) + project(rows, heads, valueWidth);
}

std::optional<double> Estimator::estimateMixer(Operation *op) const {
  if (extents.getStep().rows == 0)
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<double>>(op)
      .Case<GatedDeltaOp, IndexSelectOp, LatentAttentionOp,
            SinkLatentAttentionOp>(
          [&](auto mixer) { return MixerEstimator(*this).estimate(mixer); })
      .Default(std::nullopt);
}
