//===- LowerSparseAttention.cpp - Compressed and block-sparse attention ---===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"

using namespace mlir;

namespace rlx {

Lowered lower(CompressOp op, Lowering &b) {
  int64_t ratio = op.getRatio();
  int64_t slots = op.getRuns() * ratio;
  int64_t width = getWidth(op.getResult());
  Value positions = b.getBatch(op.getBatch()).positions;
  Value bias = b[op.getBias()];
  Value scores = b.map("rw,r->rw", {b[op.getScores()], positions}, [&](auto x) {
    return x[0] + b.at(bias, {x[1] % ratio, b.loop('w')});
  });
  Value tokens = b.concat(b[op.getValues()], scores, b.getF32Type());

  // The state is a ring, in which a token's place is its position.
  auto step = [&](Scalar row, Value state) -> Lowering::Advance {
    Scalar position = b.at(positions, row);
    state = b.update(state, position % slots, b.slice(tokens, row));
    auto gather = [&](int64_t start, double absent) {
      return b.map(
          "->wt", {},
          [&](auto) {
            Scalar token =
                position - position % ratio + ratio - slots + b.loop('t');
            Scalar column = start + b.loop('t') / ratio * width + b.loop('w');
            return select((-1 < token) & (token < position + 1),
                          b.at(state, {max(token, 0) % slots, column}), absent);
          },
          {.sizes = {width, slots}});
    };
    Value weights = b.softmax(gather(getWidth(scores), -HUGE_VAL));
    return {b.contract("wt,wt->w", gather(0, 0), weights), state};
  };
  return b.scan(op.getState(), op.getBatch(), op.getResult().getType(), step);
}

Lowered lower(CompressedAttentionOp op, Lowering &b) {
  Batch batch = b.getBatch(op.getBatch());
  Value queries = b.split(b[op.getQuery()], 1, op.getHeads());
  Value sinks = b[op.getSinks()];
  double scale = 1 / std::sqrt(getWidth(queries));
  return {b.buildRows(queries, op.getType(), [&](Scalar row) {
    auto score = [&](Value keys) {
      return b.sum("hd,td->ht", {b.slice(queries, row), keys},
                   [&](auto x) { return x[0] * x[1] * scale; });
    };
    Value keys =
        b.getHistory(b[op.getCache()], batch, row,
                     max(b.at(batch.positions, row) + 1 - op.getWindow(), 0));
    Value scores = score(keys);
    if (!op.getCompressed())
      return b.contract("ht,td->hd", b.softmax(scores, sinks), keys);

    Value entries = b.getHistory(b[op.getCompressed()], batch, row, b.index(0),
                                 op.getCompressed().getType().getRatio());
    Value further = score(entries);
    if (op.getIndices())
      further = b.keepListed(further, b.slice(b[op.getIndices()], row));
    Value weights = b.softmax(b.concat(scores, further, b.getF32Type()), sinks);
    auto mix = [&](Value values, OpFoldResult start) {
      return b.contract("ht,td->hd",
                        b.narrow(weights, 1, start, b.getRows(values)), values);
    };
    return b.map("hd,hd->hd",
                 {mix(keys, b.getIndexAttr(0)), mix(entries, b.getRows(keys))},
                 [](auto x) { return x[0] + x[1]; });
  })};
}

Lowered lower(BlockSelectOp op, Lowering &b) {
  Batch batch = b.getBatch(op.getBatch());
  Value queries = b.split(b[op.getQuery()], 1, op.getHeads());
  uint64_t block = op.getBlock();
  return {b.buildRows(queries, op.getType(), [&](Scalar row) {
    Value scores =
        b.contract("hd,td->ht", b.slice(queries, row),
                   b.getHistory(b[op.getCache()], batch, row, b.index(0)));
    Scalar count = b.at(batch.positions, row) / block + 1;
    // The first operand only gives the loop over blocks its size.
    Value merits = b.maximum(
        "hb,ht->hb",
        {b.narrow(scores, 1, b.getIndexAttr(0), Value(count)), scores},
        [&](auto x) {
          Scalar own =
              select(b.loop('t') / block == b.loop('b'), x[1], -HUGE_VAL);
          return select(b.loop('b') + op.getLocalBlocks() < count, own,
                        HUGE_VAL);
        });
    return b.findTop(merits, getWidth(op.getResult()) / op.getHeads());
  })};
}

Lowered lower(SparseAttentionOp op, Lowering &b) {
  KVCacheType type = op.getCache().getType();
  ValueRange cache = b.getAll(op.getCache());
  Batch batch = b.getBatch(op.getBatch());
  Value queries =
      b.split(b.split(b[op.getQuery()], 1, op.getHeads()), 1, type.getHeads());
  Value blocks = b.split(b[op.getBlocks()], 1, op.getGroups());
  return {b.buildRows(queries, op.getType(), [&](Scalar row) {
    Value scores = b.contract("hgd,thd->hgt", b.slice(queries, row),
                              b.getHistory(cache[0], batch, row, b.index(0)));
    // The second operand only gives the loop over choices its size.
    scores = b.maximum(
        "hgt,k->hgt", {scores, b.slice(blocks, {row, b.index(0)})},
        [&](auto x) {
          Scalar head =
              b.loop('h') * (op.getHeads() / type.getHeads()) + b.loop('g');
          Scalar chosen =
              b.at(blocks,
                   {row, head / (op.getHeads() / op.getGroups()), b.loop('k')});
          return select(chosen == b.loop('t') / op.getBlock(),
                        x[0] / std::sqrt(type.getDim()), -HUGE_VAL);
        });
    return b.contract("hgt,thv->hgv", b.softmax(scores),
                      b.getHistory(cache[1], batch, row, b.index(0)));
  })};
}

} // namespace rlx
