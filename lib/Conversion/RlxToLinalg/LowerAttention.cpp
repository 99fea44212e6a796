//===- LowerAttention.cpp - RoPE, caches and attention --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/IR/MixerFormulas.h"
#include "Lowering.h"
#include "Rlx/Dialect/Rope.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace rlx {

/// The angle of each row and pair.
static Value getAngles(Lowering &b, const RopeTable &table, Batch batch) {
  Value frequencies = b.table(table.frequencies);
  if (table.longFrequencies.empty() && !table.growth)
    return b.map("r,p->rp", {batch.positions, frequencies},
                 [](auto x) { return x[0].toFloat() * x[1]; });

  // Of each row's sequence, once this step is done.
  Value lengths = b.maximum(
      "r,s,s->r", {batch.sequences, batch.sequences, batch.positions},
      [](auto x) { return select(x[0] == x[1], (x[2] + 1).toFloat(), 0); });
  Value longer = table.growth ? frequencies : b.table(table.longFrequencies);
  return b.map("r,r,p,p->rp", {batch.positions, lengths, frequencies, longer},
               [&](ArrayRef<Scalar> x) {
                 Scalar stretched = x[3];
                 if (table.growth) {
                   Scalar ratio =
                       *table.growth * (x[1] / table.shortLength - 1) + 1;
                   Scalar share =
                       b.loop('p').toFloat() /
                       std::max<size_t>(table.frequencies.size() - 1, 1);
                   stretched = x[2] / ratio.apply<math::PowFOp>(share);
                 }
                 return x[0].toFloat() *
                        select(table.shortLength < x[1], stretched, x[2]);
               });
}

Lowered lower(RopeOp op, Lowering &b) {
  std::optional<RopeTable> table = getRopeTable(op);
  if (!table)
    return {};
  Batch batch = b.getBatch(op.getBatch());
  if (uint64_t stride = op.getStride(); stride > 1)
    batch.positions =
        b.map("r->r", batch.positions,
              [&](auto x) { return x[0] - x[0] % stride; }, {b.getI32Type()});
  Value angles = getAngles(b, *table, batch);
  int64_t start = op.getTrailing() ? static_cast<int64_t>(op.getHeadDim()) -
                                         op.getRotatedWidth()
                                   : 0;
  int64_t pairs = op.getRotatedWidth() / 2;
  int64_t apart = op.getInterleaved() ? 1 : pairs;

  auto rotate = [&](Value rows) {
    Value heads = b.split(
        b[rows], 1, getWidth(rows) / static_cast<int64_t>(op.getHeadDim()));
    auto body = [&](ArrayRef<Scalar> x) {
      Scalar row = b.loop('r');
      Scalar column = min(max(b.loop('d') - start, 0), 2 * pairs - 1);
      Scalar isFirst = column / apart % 2 == 0;
      Scalar partner = b.at(
          heads, {row, b.loop('h'),
                  start + select(isFirst, column + apart, column - apart)});
      Scalar angle = b.at(
          angles, {row, op.getInterleaved() ? column / 2 : column % pairs});
      if (op.getInverse())
        angle = 0 - angle;
      Scalar turned =
          x[0] * angle.apply<math::CosOp>() +
          select(isFirst, 0 - partner, partner) * angle.apply<math::SinOp>();
      return select(b.loop('d') == start + column, turned * table->magnitude,
                    x[0]);
    };
    return b.join(b.map("rhd->rhd", heads, body, {rows.getType()}), 1);
  };
  Lowered results{rotate(op.getQuery())};
  if (op.getKey())
    results.push_back(rotate(op.getKey()));
  return results;
}

static Value append(Lowering &b, Value cache, Value rows, NumberFormat format,
                    Batch batch, int64_t ratio = 1) {
  // A cache has no room for a scale of the whole.
  if (format.scaling == Scaling::Tensor)
    format.scaling = Scaling::None;
  rows = b.roundTo(rows, format);
  return b.iterate(b.getRows(rows), cache,
                   [&](Scalar row, ValueRange current) -> Lowered {
                     return {b.update(current[0],
                                      {b.at(batch.sequences, row),
                                       b.at(batch.positions, row) / ratio},
                                      b.slice(rows, row))};
                   })[0];
}

Lowered lower(CacheWriteOp op, Lowering &b) {
  Lowered caches;
  for (auto [cache, rows] : llvm::zip_equal(
           b.getAll(op.getCache()), std::array{op.getKey(), op.getValue()}))
    caches.push_back(
        append(b, cache, b.split(b[rows], 1, op.getType().getHeads()),
               op.getType().getFormat(), b.getBatch(op.getBatch())));
  return caches;
}

Lowered lower(LatentWriteOp op, Lowering &b) {
  Value rows = b[op.getLatent()];
  if (op.getKey())
    rows = b.concat(rows, b[op.getKey()], b.getF32Type());
  return {append(b, b[op.getCache()], rows, op.getType().getFormat(),
                 b.getBatch(op.getBatch()), op.getType().getRatio())};
}

Value Lowering::getHistory(Value cache, Batch batch, Scalar row, Scalar first,
                           int64_t ratio) {
  return narrow(slice(cache, at(batch.sequences, row)), 0, Value(first),
                Value((at(batch.positions, row) + 1) / ratio - first));
}

Value Lowering::buildRows(Value source, Type type,
                          function_ref<Value(Scalar)> getRow) {
  return iterate(getRows(source), emptyRows(source, type),
                 [&](Scalar row, ValueRange result) -> Lowered {
                   return {update(result[0], row, join(getRow(row), 0))};
                 })[0];
}

Value Lowering::keepListed(Value scores, Value indices) {
  return maximum("ht,k->ht", {scores, indices}, [&](auto x) {
    return select(x[1] == loop('t'), x[0], -HUGE_VAL);
  });
}

static Value getSlopes(AttentionOp op, Lowering &b) {
  Scalar first = std::cmp_greater(op.getAlibiHeads(), op.getHeads())
                     ? b.getRank("tensor") * op.getHeads()
                     : b.index(0);
  return b.map("->h", {},
               [&](auto) { return getAlibiSlope(op, first + b.loop('h')); },
               {.sizes = {op.getHeads()}});
}

Lowered lower(AttentionOp op, Lowering &b) {
  KVCacheType type = op.getCache().getType();
  ValueRange cache = b.getAll(op.getCache());
  Batch batch = b.getBatch(op.getBatch());
  Value queries =
      b.split(b.split(b[op.getQuery()], 1, op.getHeads()), 1, type.getHeads());
  Value sinks =
      op.getSinks() ? b.split(b[op.getSinks()], 0, type.getHeads()) : Value();
  double scale = op.getScaleAttr() ? op.getScaleAttr().getValueAsDouble()
                                   : 1 / std::sqrt(type.getDim());
  Value slopes = op.getAlibi() != 0
                     ? b.split(getSlopes(op, b), 0, type.getHeads())
                     : Value();

  return {b.buildRows(queries, op.getType(), [&](Scalar row) {
    Scalar position = b.at(batch.positions, row);
    Scalar first = b.index(0);
    if (std::optional<uint64_t> window = op.getWindow())
      first = max(position + 1 - *window, 0);
    if (std::optional<uint64_t> chunk = op.getChunk())
      first = position - position % *chunk;
    Value scores = b.contract("hgd,thd->hgt", b.slice(queries, row),
                              b.getHistory(cache[0], batch, row, first));
    scores = b.map("hgt->hgt", scores, [&](auto x) {
      FloatAttr cap = op.getSoftcapAttr();
      return cap ? softcap(x[0] * scale, cap.getValueAsDouble()) : x[0] * scale;
    });
    if (slopes)
      scores = b.map("hgt,hg->hgt", {scores, slopes}, [&](auto x) {
        return x[0] - x[1] * (position - first - b.loop('t')).toFloat();
      });
    return b.contract("hgt,thv->hgv", b.softmax(scores, sinks),
                      b.getHistory(cache[1], batch, row, first));
  })};
}

Lowered lower(DenseAttentionOp op, Lowering &b) {
  Value queries = b.split(b[op.getQuery()], 1, op.getKvHeads());
  Value mask = b[op.getMask()];
  auto adjust = [&](ArrayRef<Scalar> x) {
    Scalar score = x[0] * op.getScale().convertToDouble();
    if (FloatAttr cap = op.getSoftcapAttr())
      score = softcap(score, cap.getValueAsDouble());
    if (!mask)
      return score;
    Scalar head = b.loop('h') * (op.getHeads() / op.getKvHeads()) + b.loop('g');
    SmallVector<Scalar> place{b.loop('r'), head, b.loop('s'), b.loop('t')};
    for (auto [index, size] : llvm::zip_equal(place, getShape(mask.getType())))
      if (size == 1)
        index = b.index(0);
    return score + b.at(mask, place);
  };
  Value scores =
      b.map("rhgst->rhgst",
            b.contract("rhgsd,rhtd->rhgst", queries, b[op.getKey()]), adjust);
  Value mixed =
      b.contract("rhgst,rhtv->rhgsv", b.softmax(scores), b[op.getValue()]);
  return {b.convert(
      tensor::CollapseShapeOp::create(
          b, mixed, ArrayRef<ReassociationIndices>{{0}, {1, 2}, {3}, {4}}),
      op.getType())};
}

template <typename Op>
static Lowered lowerLatentAttention(Op op, Lowering &b, Value sinks) {
  Batch batch = b.getBatch(op.getBatch());
  Value queries = b.split(b[op.getQuery()], 1, op.getHeads());
  Value ropeQueries = b.split(b[op.getRopeQuery()], 1, op.getHeads());
  Value indices = b[op.getIndices()];
  auto cut = [&](Value whole, int64_t at) {
    int64_t rest = getShape(whole.getType())[1] - at;
    return std::pair(
        b.narrow(whole, 1, b.getIndexAttr(0), b.getIndexAttr(at)),
        b.narrow(whole, 1, b.getIndexAttr(at), b.getIndexAttr(rest)));
  };
  auto [toKeys, toValues] =
      cut(b.split(b[op.getWeight()], 0, op.getHeads()), getWidth(queries));

  return {b.buildRows(queries, op.getType(), [&](Scalar row) {
    auto [latents, ropeKeys] =
        cut(b.getHistory(b[op.getCache()], batch, row, b.index(0)),
            op.getLatentDim());
    Value absorbed = b.contract("hd,hdl->hl", b.slice(queries, row), toKeys);
    Value scores =
        b.map("ht,ht->ht",
              {b.contract("hl,tl->ht", absorbed, latents),
               b.contract("hd,td->ht", b.slice(ropeQueries, row), ropeKeys)},
              [&](auto x) {
                return (x[0] + x[1]) * op.getScale().convertToDouble();
              });
    if (indices)
      scores = b.keepListed(scores, b.slice(indices, row));
    return b.contract(
        "hl,hvl->hv",
        b.contract("ht,tl->hl", b.softmax(scores, sinks), latents), toValues);
  })};
}

Lowered lower(LatentAttentionOp op, Lowering &b) {
  return lowerLatentAttention(op, b, {});
}

Lowered lower(SinkLatentAttentionOp op, Lowering &b) {
  return lowerLatentAttention(op, b, b[op.getSinks()]);
}

Lowered lower(IndexSelectOp op, Lowering &b) {
  Batch batch = b.getBatch(op.getBatch());
  Value weights = b[op.getWeights()];
  Value queries = b.split(b[op.getQuery()], 1, getWidth(weights));
  return {b.buildRows(queries, op.getType(), [&](Scalar row) {
    Value matches =
        b.contract("hd,td->ht", b.slice(queries, row),
                   b.getHistory(b[op.getCache()], batch, row, b.index(0),
                                op.getCache().getType().getRatio()));
    Value scores =
        b.sum("ht,h->rt", {matches, b.slice(weights, row)},
              [](auto x) { return max(x[0], 0) * x[1]; }, {.sizes = {1}});
    return b.findTop(scores, getWidth(op.getResult()));
  })};
}

} // namespace rlx
