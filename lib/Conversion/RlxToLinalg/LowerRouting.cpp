//===- LowerRouting.cpp - Choosing experts and blending them --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"

using namespace mlir;

namespace rlx {

/// For each score, how many of its row are ahead of it.
static Value findPlaces(Lowering &b, Value scores) {
  return b.sum("ri,rj->ri", {scores, scores},
               [&](auto x) {
                 Scalar isEarlier = b.loop('j') < b.loop('i');
                 return select((x[0] < x[1]) | ((x[0] == x[1]) & isEarlier),
                               b.index(1), 0);
               },
               {b.getI32Type()});
}

Value Lowering::findTop(Value scores, int64_t count) {
  return maximum(
      "ri->rk", findPlaces(*this, scores),
      [&](auto x) { return select(x[0] == loop('k'), loop('i'), -1); },
      {getI32Type(), {count}});
}

/// Rules out the experts of all but the best groups.
static Value keepBestGroups(TopKOp op, Lowering &b, Value scores,
                            int64_t count) {
  Value groups = b.split(scores, 1, count);
  Value merits = b.maximum("rge->rg", groups, [](auto x) { return x[0]; });
  if ((op.getBias() || op.getGroupPairs()) && getWidth(groups) > 1)
    merits = b.maximum("rgi,rgj->rg", {groups, groups}, [&](auto x) {
      return select(b.loop('i') < b.loop('j'), x[0] + x[1], -HUGE_VAL);
    });
  return b.join(b.map("rge,rg->rge", {groups, findPlaces(b, merits)},
                      [&](auto x) {
                        return select(x[1] < op.getTopGroups().value_or(1),
                                      x[0], -HUGE_VAL);
                      }),
                1);
}

/// Each expert's share among those that are behind it by at most `margin`.
static Value mixSparsely(Lowering &b, Value logits, double margin) {
  Value places = findPlaces(b, logits);
  Value totals =
      b.sum("ri,ri,rj,rj->ri", {logits, places, logits, places}, [&](auto x) {
        return select(x[3] < x[1], x[0].like(0),
                      getMixerTerm(x[0], x[2], margin));
      });
  return b.map("re->re", totals, [](auto x) { return 1 / x[0]; });
}

static Value getScores(Lowering &b, Scoring scoring, Value logits,
                       double margin = 0) {
  if (scoring == Scoring::Softmax)
    return b.softmax(logits);
  if (scoring == Scoring::SparseMixer)
    return mixSparsely(b, logits, margin);
  return b.map("re->re", logits,
               [&](auto x) { return scoreAlone(scoring, x[0]); });
}

Lowered lower(TopKOp op, Lowering &b) {
  Value logits = b[op.getLogits()];
  Value scores = getScores(b, op.getScoring(), logits, op.getMargin());
  // Logits give the same order as scores, and do not round to ties.
  Value merits = op.getBias() ? b.map("re,e->re", {scores, b[op.getBias()]},
                                      [](auto x) { return x[0] + x[1]; })
                 : op.getGroupPairs() ? scores
                                      : logits;
  if (auto groups = static_cast<int64_t>(op.getGroups().value_or(1));
      groups > 1)
    merits = keepBestGroups(op, b, merits, groups);
  Value ids = b.findTop(merits, getWidth(op.getIds()));

  // A row of NaNs leaves places unfilled.
  Value weights = b.map("rk->rk", ids, [&](auto x) {
    return b.at(scores, {b.loop('r'), max(x[0], 0)});
  });
  Value totals = b.sum("rk->r", weights, [](auto x) { return x[0]; });
  Value scales = b[op.getScales()];
  weights =
      b.map("rk,r,rk->rk", {weights, totals, ids},
            [&](auto x) {
              Scalar weight = op.getNormalize() ? x[0] / (x[1] + 1e-20) : x[0];
              if (FloatAttr factor = op.getFactorAttr())
                weight = weight * factor.getValueAsDouble();
              return scales ? weight * b.at(scales, max(x[2], 0)) : weight;
            },
            {op.getWeights().getType()});
  return {weights, ids};
}

Lowered lower(HashRouteOp op, Lowering &b) {
  Value table = b[op.getTable()];
  Value scores = getScores(b, op.getScoring(), b[op.getLogits()]);
  auto clamp = [](Scalar index, int64_t size) {
    return min(max(index, 0), size - 1);
  };
  Value ids =
      b.map("r->rk", b[op.getTokens()],
            [&](auto x) {
              Scalar token = clamp(x[0], getShape(table.getType()).front());
              return clamp(b.at(table, {token, b.loop('k')}), getWidth(scores));
            },
            {b.getI32Type(), {getWidth(table)}});
  Value weights = b.map(
      "rk->rk", ids, [&](auto x) { return b.at(scores, {b.loop('r'), x[0]}); });
  Value totals = b.sum("rk->r", weights, [](auto x) { return x[0]; });
  return {b.map("rk,r->rk", {weights, totals},
                [&](auto x) { return op.getFactor() * x[0] / (x[1] + 1e-20); },
                {op.getWeights().getType()}),
          ids};
}

Lowered lower(ZeroExpertsOp op, Lowering &b) {
  Value gains =
      b.sum("rk,rk->r", {b[op.getWeights()], b[op.getIds()]}, [&](auto x) {
        return select(x[1] < op.getFirst(), x[0].like(0), x[0]);
      });
  return {b.map("rw,r->rw", {b[op.getInput()], gains},
                [](auto x) { return x[0] * x[1]; }, {op.getType()})};
}

Lowered lower(BlendOp op, Lowering &b) {
  Value input = b[op.getInput()];
  return {b.convert(op.getWeights()
                        ? b.contract("rkw,rk->rw", input, b[op.getWeights()])
                        : b.sum("rkw->rw", input, [](auto x) { return x[0]; }),
                    op.getType())};
}

} // namespace rlx
