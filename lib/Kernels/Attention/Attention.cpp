//===- Attention.cpp - Attention as the anchor of a kernel ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attention.h"

#include "Kernels/Builder/Anchor.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

Attention::Attention(KernelFrame &frame, AttentionOp op, Ops after)
    : frame(frame), b(frame.b), op(op), after(after),
      batch(frame, op.getBatch()), rows(frame.extents.getStep().rows),
      heads(op.getHeads()), group(heads / op.getCache().getType().getHeads()),
      dim(op.getCache().getType().getDim()),
      valueDim(op.getCache().getType().getValueDim()) {}

Scalar Attention::getFirstKey(Scalar position) const {
  auto clamp = [](uint64_t length) {
    return std::min<uint64_t>(length, INT32_MAX);
  };
  if (std::optional<uint64_t> chunk = op.getChunk())
    return position - position % clamp(*chunk);
  if (std::optional<uint64_t> window = op.getWindow())
    return max(position + 1 - clamp(*window), 0);
  return b.integer(0);
}

Scalar Attention::getScore(Scalar product) const {
  Scalar score =
      product * (op.getScaleAttr() ? op.getScaleAttr().getValueAsDouble()
                                   : 1 / std::sqrt(dim));
  FloatAttr cap = op.getSoftcapAttr();
  return cap ? softcap(score, cap.getValueAsDouble()) : score;
}

Scalar Attention::addSink(Scalar total, Scalar top, Scalar head) const {
  return op.getSinks()
             ? total +
                   exp(frame.get(op.getSinks()).readOne(b.integer(0), head) -
                       top)
             : total;
}

Scalars Attention::normalize(const PartialSoftmax::Merged &merged,
                             Scalar column) const {
  Scalar factor = 1 / addSink(merged.total, merged.top, column / valueDim);
  return llvm::map_to_vector(merged.sums,
                             [&](Scalar sum) { return sum * factor; });
}

void Attention::finish(OutputPatch patch, Reader result) const {
  RegionComposer composer(frame, std::move(patch));
  composer.provide(op, std::move(result));
  composer.add(after);
  composer.storeResults();
}

PartialSoftmax::Merged PartialSoftmax::merge(KernelBuilder &b, Scalar first,
                                             int64_t count, Scalar column,
                                             int64_t length) const {
  Scalar pair = column / (2 * sums.columns / statistics.columns) * 2;
  Scalar top =
      b.wrap(b.unroll(count, 8, Value(b.real(lowestScore)),
                      [&](Scalar part, ValueRange carried) -> Values {
                        return {max(b.wrap(carried[0]),
                                    statistics.readOne(first + part, pair))};
                      })[0]);
  Values totals = b.unroll(
      count, std::max<int64_t>(8 / length, 1), Values(length + 1, b.real(0)),
      [&](Scalar part, ValueRange carried) {
        Scalars own = statistics.read(first + part, pair, 2);
        Scalar factor = exp(own[0] - top);
        Scalars terms = sums.read(first + part, column, length);
        terms.push_back(own[1]);
        Values next;
        for (auto [term, sum] : llvm::zip_equal(terms, carried))
          next.push_back(fma(term, factor, b.wrap(sum)));
        return next;
      });
  Scalar total = b.wrap(totals.pop_back_val());
  return {llvm::map_to_vector(totals, [&](Value sum) { return b.wrap(sum); }),
          top, total};
}

namespace {
class AttentionAnchor : public Anchor {
public:
  AttentionAnchor(AttentionOp op, const Choice &choice,
                  const KernelSetting &setting)
      : op(op), choice(choice), setting(setting) {
    if (!choice.is("attention_warp"))
      return;
    // Two blocks for each multiprocessor, while each has keys enough.
    constexpr int64_t fewestKeys = 128;
    sharers = countSharers(op, setting.target);
    const Step &step = setting.extents.getStep();
    int64_t keys = std::min(
        step.context,
        cast<CostOpInterface>(*op).getCacheReach().value_or(step.context));
    splits =
        std::max<int64_t>(std::min(2 * setting.target.multiprocessors /
                                       (step.rows * op.getHeads() / sharers),
                                   keys / fewestKeys),
                          1);
  }

  std::optional<Kernel> build(Ops before, Ops after) override {
    if (!before.empty() || (!after.empty() && choice.is("attention_scalar")))
      return std::nullopt;
    SmallVector<Operation *> ops{op};
    llvm::append_range(ops, after);
    KernelFrame frame(setting, ops);
    Attention a(frame, op, after);
    int64_t tiles =
        choice.is("attention_wmma") ? countPrefillTiles(op) : a.heads / sharers;
    if (!after.empty() && Tiling::find(after, ops[0]).tiles % tiles != 0)
      return std::nullopt;
    AttentionLaunch launch =
        choice.is("attention_scalar") ? emitScalar(a)
        : choice.is("attention_wmma")
            ? emitPrefill(a)
            : emitDecode(a, sharers, splits,
                         isSplit() ? std::optional(getPartials(frame))
                                   : std::nullopt);
    return frame.finish(
        choice.str(),
        llvm::formatv("{0}_{1}_{2}x{3}x{4}", getFormat(op.getQuery()).str(),
                      getFormat(op.getCache()).str(), a.rows, a.heads, a.dim),
        launch.grid, launch.threads);
  }

  bool isSplit() const override { return splits > 1; }
  void finish(RegionComposer &composer) override {
    Attention a(composer.frame, op, {});
    composer.provide(
        op, [this, a, partials = getPartials(composer.frame)](RowSlice whole) {
          return readInPieces(whole, a.valueDim, [&](RowSlice place) {
            return a.normalize(partials.merge(a.b, place.row * splits, splits,
                                              place.column, place.length),
                               place.column);
          });
        });
  }

private:
  PartialSoftmax getPartials(KernelFrame &frame) {
    auto get = [&](StringRef role, int64_t columns) {
      return frame.get(
          {op.getResult(),
           role,
           {{Element::F32}, frame.extents.getStep().rows * splits, columns}});
    };
    return {get(".partials", getWidth(op)),
            get(".statistics", 2 * op.getHeads())};
  }

  AttentionOp op;
  Choice choice;
  const KernelSetting &setting;
  int64_t sharers = 1, splits = 1;
};
} // namespace

std::unique_ptr<Anchor> rlx::createAttention(Operation *op,
                                             const Choice &choice,
                                             const KernelSetting &setting) {
  return std::make_unique<AttentionAnchor>(cast<AttentionOp>(op), choice,
                                           setting);
}
