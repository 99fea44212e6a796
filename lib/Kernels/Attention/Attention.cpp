//===- Attention.cpp - Attention as the anchor of a kernel ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attention.h"

#include "Dialect/Rlx/IR/MixerFormulas.h"
#include "Kernels/Builder/Anchor.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

Attention::Attention(KernelFrame &frame, Operation *op, Value batch,
                     int64_t heads, std::array<Operand, 3> operands,
                     double scale, Value sinks)
    : frame(frame), b(frame.b), result(op->getResult(0)), batch(frame, batch),
      rows(frame.extents.getStep().rows), heads(heads),
      group(operands[0].layout.columns / operands[1].layout.columns),
      dim(operands[0].layout.columns / heads),
      valueDim(getWidth(result) / heads), operands(std::move(operands)),
      scale(scale), sinks(sinks) {}

Attention::Attention(KernelFrame &frame, AttentionOp op, Ops after)
    : Attention(frame, op, op.getBatch(), op.getHeads(),
                {getOperands(op.getQuery(), frame.setting)[0],
                 getOperands(op.getCache(), frame.setting)[0],
                 getOperands(op.getCache(), frame.setting)[1]},
                op.getScaleAttr()
                    ? op.getScaleAttr().getValueAsDouble()
                    : 1 / std::sqrt(op.getCache().getType().getDim()),
                op.getSinks()) {
  this->after = after;
  window = op.getWindow();
  chunk = op.getChunk();
  cap = op.getSoftcapAttr();
  if (op.getAlibi() != 0)
    alibi = op;
}

Scalar Attention::getFirstKey(Scalar position) const {
  auto clamp = [](uint64_t length) {
    return std::min<uint64_t>(length, INT32_MAX);
  };
  if (chunk)
    return position - position % clamp(*chunk);
  if (window)
    return max(position + 1 - clamp(*window), 0);
  return b.integer(0);
}

std::optional<double> Attention::findPlainScale() const {
  return cap ? std::nullopt : std::optional(scale);
}

Scalar Attention::getScore(Scalar product) const {
  return cap ? softcap(product * scale, cap.getValueAsDouble())
             : product * scale;
}

Scalar Attention::getScore(Scalar product, Scalar head, Scalar distance) const {
  if (!alibi)
    return getScore(product);
  if (std::cmp_greater(alibi.getAlibiHeads(), heads))
    head = head + frame.getRank("tensor_rank") * heads;
  return getScore(product) - getAlibiSlope(alibi, head) * distance.toFloat();
}

Scalar Attention::addSink(Scalar total, Scalar top, Scalar head) const {
  return rlx::addSink(frame, sinks, total, top, head);
}

Scalar rlx::addSink(KernelFrame &frame, Value sinks, Scalar total, Scalar top,
                    Scalar head) {
  return sinks
             ? total +
                   exp(frame.get(sinks).readOne(frame.b.integer(0), head) - top)
             : total;
}

Scalars Attention::normalize(const PartialSoftmax::Merged &merged,
                             Scalar column) const {
  Scalar factor = 1 / addSink(merged.total, merged.top, column / valueDim);
  return llvm::map_to_vector(merged.sums,
                             [&](Scalar sum) { return sum * factor; });
}

void Attention::finish(OutputPatch patch, Reader reader) const {
  RegionComposer composer(frame, std::move(patch));
  composer.provide(result.getDefiningOp(), std::move(reader));
  composer.add(after);
  composer.storeResults();
}

PartialSoftmax::Merged PartialSoftmax::merge(KernelBuilder &b, Scalar first,
                                             int64_t count, Scalar column,
                                             int64_t length) const {
  Scalar pair = column / (2 * sums.columns / statistics.columns) * 2;
  // A part that is not used repeats the last, so that no load waits for a test.
  Scalar used =
      counts ? counts->readOne(first / count, b.integer(0)) : b.integer(count);
  auto getRow = [&](Scalar part) {
    return first + (counts ? min(part, used - 1) : part);
  };
  Scalar top =
      b.wrap(b.unroll(count, 8, Value(b.real(lowestScore)),
                      [&](Scalar part, ValueRange carried) -> Values {
                        return {max(b.wrap(carried[0]),
                                    statistics.readOne(getRow(part), pair))};
                      })[0]);
  Values totals = b.unroll(
      count, std::max<int64_t>(8 / length, 1), Values(length + 1, b.real(0)),
      [&](Scalar part, ValueRange carried) {
        Scalars own = statistics.read(getRow(part), pair, 2);
        Scalar factor = exp(own[0] - top);
        if (counts)
          factor = select(part < used, factor, 0);
        Scalars terms = sums.read(getRow(part), column, length);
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

/// As many as a fragment has rows.
static int64_t countStreamSharers(AttentionOp op) {
  int64_t group = op.getHeads() / op.getCache().getType().getHeads();
  int64_t sharers = std::min<int64_t>(group, 16);
  while (group % sharers != 0)
    --sharers;
  return sharers;
}

namespace {
class AttentionAnchor : public Anchor {
public:
  AttentionAnchor(AttentionOp op, const Choice &choice,
                  const KernelSetting &setting)
      : op(op), choice(choice), setting(setting) {
    if (!choice.is("attention_warp") && !isStreamed())
      return;
    sharers = isStreamed() ? countStreamSharers(op)
                           : countSharers(op, setting.target);
    const Step &step = setting.extents.getStep();
    int64_t keys = std::min(
        step.context,
        cast<CostOpInterface>(*op).getCacheReach().value_or(step.context));
    // Two blocks for each multiprocessor, while each has keys enough. Where
    // rows can differ, a long one may take four times its share.
    constexpr int64_t mostParts = 64;
    int64_t blocks = (isStreamed() && step.rows > 1 ? 8 : 2) *
                     setting.target.multiprocessors;
    splits = std::clamp<int64_t>(
        std::min(blocks / (step.rows * op.getHeads() / sharers),
                 keys / fewestKeys),
        1, isStreamed() ? mostParts : INT64_MAX);
  }

  std::optional<Kernel> build(Ops before, Ops after) override {
    if (!before.empty() || (!after.empty() && choice.is("attention_scalar")))
      return std::nullopt;
    SmallVector<Operation *> ops{op};
    llvm::append_range(ops, after);
    KernelFrame frame(setting, ops);
    Attention a(frame, op, after);
    int64_t tiles =
        choice.is("attention_wmma") ? countPrefillTiles(a) : a.heads / sharers;
    if (!after.empty() && Tiling::find(after, ops[0]).tiles % tiles != 0)
      return std::nullopt;
    AttentionLaunch launch = emit(a);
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
  bool isStreamed() const { return choice.is("attention_mma"); }

  AttentionLaunch emit(const Attention &a) {
    if (choice.is("attention_scalar"))
      return emitScalar(a);
    if (choice.is("attention_wmma"))
      return emitPrefill(a);
    if (choice.is("attention_wgmma"))
      return emitWarpgroupPrefill(a);
    return (isStreamed() ? emitStreamedDecode : emitDecode)(
        a, sharers, splits,
        isSplit() ? std::optional(getPartials(a.frame)) : std::nullopt);
  }

  PartialSoftmax getPartials(KernelFrame &frame) {
    auto get = [&](StringRef role, int64_t columns) {
      return frame.get(
          {op.getResult(),
           role,
           {{Element::F32}, frame.extents.getStep().rows * splits, columns}});
    };
    PartialSoftmax partials{get(".partials", getWidth(op)),
                            get(".statistics", 2 * op.getHeads())};
    if (isStreamed())
      partials.counts =
          frame.get({op.getResult(),
                     ".parts",
                     {{Element::I32}, frame.extents.getStep().rows, 1}});
    return partials;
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

void rlx::finishDecode(const Attention &a, const PartialSoftmax &shared,
                       int64_t splits,
                       const std::optional<PartialSoftmax> &partials) {
  KernelBuilder &b = a.b;
  int64_t warps = shared.sums.rows, sharers = shared.statistics.columns / 2,
          tiles = a.heads / sharers;
  Scalar row = b.block(0) / tiles, firstHead = b.block(0) % tiles * sharers;
  int64_t threads = warps * b.target.warpSize;
  int64_t width = sharers * a.valueDim;
  if (partials) {
    b.step("Merge the warps");
    int64_t piece = std::gcd<int64_t>(a.valueDim, 4);
    b.distribute(width / piece, threads, [&](Scalar index) {
      auto [sums, top, total] =
          shared.merge(b, b.integer(0), warps, index * piece, piece);
      Scalar own = row * splits + b.block(1);
      Scalar column = firstHead * a.valueDim + index * piece;
      partials->sums.write(own, column, sums);
      b.when(column % a.valueDim == 0, [&] {
        partials->statistics.write(own, column / a.valueDim * 2, {top, total});
      });
    });
  } else {
    a.finish(
        {threads, 1, [&](Scalar) { return row; }, b.block(0) % tiles, tiles},
        [&](RowSlice whole) {
          return readInPieces(whole, a.valueDim, [&](RowSlice place) {
            return a.normalize(shared.merge(b, b.integer(0), warps,
                                            place.column % width, place.length),
                               place.column);
          });
        });
  }
}
