//===- Attention.h - What the variants of attention share -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_ATTENTION_ATTENTION_H
#define RLX_LIB_KERNELS_ATTENTION_ATTENTION_H

#include "Kernels/Builder/RegionComposer.h"
#include "PagedCache.h"
#include "Rlx/Dialect/RlxOps.h"
#include <numbers>

namespace rlx {

/// Below any score, and yet finite, so that the difference of two is no NaN.
inline constexpr double lowestScore = -1e30;

/// What part of the keys leaves of each head of a row: the sums of its values,
/// weighted by `exp(score - top)`, and then that top and the sum of the
/// weights.
struct PartialSoftmax {
  Matrix sums, statistics;
  /// If rows differ in how many of their parts they use, that of each row.
  std::optional<Matrix> counts{};

  /// In shared memory, with a row for each warp.
  static PartialSoftmax reserve(KernelBuilder &b, int64_t warps, int64_t heads,
                                int64_t valueDim) {
    return {Matrix::reserve(b, "accumulators",
                            {{Element::F32}, warps, heads * valueDim}),
            Matrix::reserve(b, "softmax max and sum",
                            {{Element::F32}, warps, 2 * heads})};
  }

  struct Merged {
    KernelBuilder::Scalars sums;
    Scalar top, total;
  };
  /// Of `count` rows from `first`. The columns lie in one head.
  Merged merge(KernelBuilder &b, Scalar first, int64_t count, Scalar column,
               int64_t length) const;
};

/// The sum of `exp(score - top)` with that of the head's sink, if there are
/// any.
Scalar addSink(KernelFrame &frame, mlir::Value sinks, Scalar total, Scalar top,
               Scalar head);

/// The sizes of an attention, and its arithmetic in one kernel.
struct Attention {
  Attention(KernelFrame &frame, AttentionOp op, Ops after);
  /// Of `heads` that each have their own keys and values, which another op has
  /// made in scratch.
  Attention(KernelFrame &frame, mlir::Operation *op, mlir::Value batch,
            int64_t heads, std::array<Operand, 3> operands, double scale,
            mlir::Value sinks);

  Matrix getQueries() const { return frame.get(operands[0]); }
  Matrix getKeys() const { return frame.get(operands[1]); }
  Matrix getValues() const { return frame.get(operands[2]); }
  Element getElement() const { return operands[0].layout.format.element; }

  /// The first position that a query sees.
  Scalar getFirstKey(Scalar position) const;
  /// From the product of a query and a key.
  Scalar getScore(Scalar product) const;
  /// With ALiBi's penalty for a key that lies `distance` back.
  Scalar getScore(Scalar product, Scalar head, Scalar distance) const;
  /// If `getScore` only multiplies by a number, that number.
  std::optional<double> findPlainScale() const;
  /// The sum of `exp(score - top)`, with the head's sink.
  Scalar addSink(Scalar total, Scalar top, Scalar head) const;

  /// The result at these columns, once all keys are in.
  KernelBuilder::Scalars normalize(const PartialSoftmax::Merged &merged,
                                   Scalar column) const;

  /// Has the block store its patch of the result, and run the ops after it.
  void finish(OutputPatch patch, Reader reader) const;

  KernelFrame &frame;
  KernelBuilder &b;
  mlir::Value result;
  Ops after;
  PagedBatch batch;
  int64_t rows, heads;
  /// The query heads for each head of the cache.
  int64_t group;
  int64_t dim, valueDim;
  /// The queries, the keys and the values.
  std::array<Operand, 3> operands;
  double scale;
  mlir::Value sinks;
  std::optional<uint64_t> window, chunk;
  mlir::FloatAttr cap;
  /// Null without ALiBi.
  mutable AttentionOp alibi;
};

/// The fast kernels keep `top * log2(e)`, so that a weight takes one fma and
/// one `fast_exp2`. They take scores that are still to be multiplied by
/// `scale`.
struct BinarySoftmax {
  explicit BinarySoftmax(const Attention &a)
      : a(a), scale(a.findPlainScale().value_or(1) * std::numbers::log2e) {}

  Scalar getScore(Scalar product) const {
    return a.findPlainScale() ? product : a.getScore(product);
  }
  Scalar exp2(Scalar exponent) const {
    return a.b.wrap(gpu::FastExp2Op::create(a.b, exponent));
  }
  Scalar weigh(Scalar score, Scalar top) const {
    return exp2(fma(score, score.like(scale), top * -1));
  }
  static Scalar getNaturalTop(Scalar top) { return top * std::numbers::ln2; }

  const Attention &a;
  double scale;
};

struct AttentionLaunch {
  std::array<int64_t, 3> grid;
  int64_t threads;
};

/// The query heads that a block takes at once, which share their keys.
int64_t countSharers(AttentionOp op, const TargetInfo &target);
/// A block takes `sharers` heads of one row, and one of `splits` parts of the
/// keys. With several, it writes row `row * splits + split` of `partials`.
AttentionLaunch emitDecode(const Attention &a, int64_t sharers, int64_t splits,
                           const std::optional<PartialSoftmax> &partials);
/// The same on the matrix unit. A row uses as many of its `splits` parts as its
/// share of the step's keys calls for.
AttentionLaunch
emitStreamedDecode(const Attention &a, int64_t sharers, int64_t splits,
                   const std::optional<PartialSoftmax> &partials);
/// Ends either, from a part for each warp in `shared`.
void finishDecode(const Attention &a, const PartialSoftmax &shared,
                  int64_t splits,
                  const std::optional<PartialSoftmax> &partials);
/// The fewest keys that are worth a block.
inline constexpr int64_t fewestKeys = 128;

/// Into how many equal tiles `emitPrefill` cuts a row of the result.
int64_t countPrefillTiles(const Attention &a);
/// A block takes one head of many rows, on the matrix unit.
AttentionLaunch emitPrefill(const Attention &a);
/// The same on the warpgroups of sm_90, for whole heads.
AttentionLaunch emitWarpgroupPrefill(const Attention &a);

/// Each thread works alone on a few columns of a head.
AttentionLaunch emitScalar(const Attention &a);

} // namespace rlx

#endif // RLX_LIB_KERNELS_ATTENTION_ATTENTION_H
