//===- LowerRowOps.cpp - Ops that treat each row alone --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"

using namespace mlir;

namespace rlx {

Lowered lower(ActivationOp op, Lowering &b) {
  Value gate = b[op.getInput()];
  Value up = b[op.getUp()];
  int64_t last = op.getType().getRank() - 1;
  std::string all = b.nameLoops(last + 1);
  if (!op.isGated())
    return {b.map(all + "->" + all, gate,
                  [&](auto x) { return activate(op, x[0]); }, {op.getType()})};

  if (!up) {
    bool alternates = op.alternates();
    Value halves =
        b.split(gate, last, alternates ? getWidth(op.getResult()) : 2);
    auto getHalf = [&](int64_t half) {
      return b.join(b.narrow(halves, last + alternates, b.getIndexAttr(half),
                             b.getIndexAttr(1)),
                    last);
    };
    gate = getHalf(0);
    up = getHalf(1);
  }
  auto body = [&](auto x) { return applyGate(op, x[0], x[1]); };
  if (getWidth(gate) == getWidth(up))
    return {
        b.map(all + "," + all + "->" + all, {gate, up}, body, {op.getType()})};
  std::string runs = b.nameLoops(last + 2);
  return {b.join(b.map(all + "," + runs + "->" + runs,
                       {gate, b.split(up, last, getWidth(gate))}, body,
                       {op.getType()}),
                 last)};
}

Lowered lower(XieluOp op, Lowering &b) {
  Value positive = b[op.getPositive()], negative = b[op.getNegative()];
  return {b.map("rw->rw", b[op.getInput()],
                [&](auto x) {
                  return xielu(x[0], b.at(positive, b.index(0)),
                               b.at(negative, b.index(0)));
                },
                {op.getType()})};
}

/// The mean of a term over each group of "rgw", whose columns `ranks` divide.
static Value average(Lowering &b, Value groups, int64_t ranks,
                     Lowering::Body term) {
  Value sums = b.sum("rgw->rg", groups, term);
  if (ranks > 1)
    sums = b.communicate("all_reduce", ranks, sums, sums.getType());
  return b.map("rg->rg", sums,
               [&](auto x) { return x[0] / (getWidth(groups) * ranks); });
}

static Value center(Lowering &b, Value groups, int64_t ranks) {
  return b.map("rgw,rg->rgw",
               {groups, average(b, groups, ranks, [](auto x) { return x[0]; })},
               [](auto x) { return x[0] - x[1]; });
}

Lowered lower(SparsifyOp op, Lowering &b) {
  int64_t ranks = op.getRanks().value_or(1);
  Value centred = center(b, b.split(b[op.getInput()], 1, 1), ranks);
  Value variances =
      average(b, centred, ranks, [](auto x) { return x[0] * x[0]; });
  return {b.join(b.map("rgw,rg->rgw", {centred, variances},
                       [&](auto x) { return sparsify(op, x[0], x[1]); },
                       {op.getType()}),
                 1)};
}

Lowered lower(NormOp op, Lowering &b) {
  Value gate = b[op.getGate()];
  auto gateIf = [&](Value rows, Gating when) {
    if (op.getGating() != when)
      return rows;
    return b.map("rw,rw->rw", {rows, gate},
                 [&](auto x) { return x[0] * getGateFactor(when, x[1]); });
  };
  int64_t width = op.getGroupWidth();
  int64_t ranks = op.getRanks().value_or(1);
  Value groups = b.split(gateIf(b[op.getInput()], Gating::Before), 1,
                         getWidth(op.getInput()) / width);
  if (op.getKind() == NormKind::Layer)
    groups = center(b, groups, ranks);
  Value variances =
      average(b, groups, ranks, [](auto x) { return x[0] * x[0]; });
  groups = b.map("rgw,rg->rgw", {groups, variances}, [&](auto x) {
    return x[0] / sqrt(x[1] + op.getEpsilon().convertToDouble());
  });

  auto applyLearned = [&](Value weight, Lowering::Body body) {
    if (!weight)
      return;
    bool spansRow = getWidth(weight) != width;
    groups =
        spansRow
            ? b.map("rgw,gw->rgw",
                    {groups, b.split(b[weight], 0, getWidth(weight) / width)},
                    body)
            : b.map("rgw,w->rgw", {groups, b[weight]}, body);
  };
  applyLearned(op.getWeight(), [&](auto x) {
    return x[0] * (op.getUnitOffset() ? x[1] + 1 : x[1]);
  });
  applyLearned(op.getBias(), [](auto x) { return x[0] + x[1]; });
  return {b.convert(
      gateIf(gateIf(b.join(groups, 1), Gating::After), Gating::SigmoidAfter),
      op.getType())};
}

Lowered lower(AddOp op, Lowering &b) {
  return {b.map("rw,rw->rw", {b[op.getLhs()], b[op.getRhs()]},
                [](auto x) { return x[0] + x[1]; }, {op.getType()})};
}

Lowered lower(BiasOp op, Lowering &b) {
  return {b.map("rw,w->rw", {b[op.getInput()], b[op.getBias()]},
                [](auto x) { return x[0] + x[1]; }, {op.getType()})};
}

Lowered lower(ScaleOp op, Lowering &b) {
  Value weight = b[op.getWeight()];
  return {b.map("rw->rw", b[op.getInput()],
                [&](auto x) {
                  Scalar y = x[0] * op.getFactor().convertToDouble();
                  return weight
                             ? y * b.at(weight, b.loop('w') % getWidth(weight))
                             : y;
                },
                {op.getType()})};
}

Lowered lower(SoftcapOp op, Lowering &b) {
  return {b.map(
      "rw->rw", b[op.getInput()],
      [&](auto x) { return softcap(x[0], op.getCap().convertToDouble()); },
      {op.getType()})};
}

Lowered lower(PositionScaleOp op, Lowering &b) {
  return {b.map(
      "rw,r->rw", {b[op.getInput()], b.getBatch(op.getBatch()).positions},
      [&](ArrayRef<Scalar> x) { return x[0] * getPositionFactor(op, x[1]); },
      {op.getType()})};
}

Lowered lower(SplitOp op, Lowering &b) {
  auto groups = static_cast<int64_t>(op.getGroups());
  Value runs = b.split(b[op.getInput()], 1, groups);
  Lowered pieces;
  int64_t start = 0;
  for (Value piece : op.getPieces()) {
    int64_t width = getWidth(piece) / groups;
    Value columns =
        b.narrow(runs, 2, b.getIndexAttr(start), b.getIndexAttr(width));
    pieces.push_back(b.convert(b.join(columns, 1), piece.getType()));
    start += width;
  }
  return pieces;
}

Lowered lower(ConcatOp op, Lowering &b) {
  return {b.concat(b[op.getLhs()], b[op.getRhs()], op.getType())};
}

Lowered lower(PositionsOp op, Lowering &b) {
  return {b.getBatch(op.getBatch()).positions};
}

Lowered lower(SinusoidOp op, Lowering &b) {
  return {b.map("r->rw", b[op.getPositions()],
                [&](auto x) { return getSinusoid(op, x[0], b.loop('w')); },
                {op.getType(), {getWidth(op.getResult())}})};
}

Lowered lower(LastTokenOp op, Lowering &b) {
  Value input = b[op.getInput()];
  return {b.map("r->rw", b.getBatch(op.getBatch()).wanted,
                [&](auto x) { return b.at(input, {x[0], b.loop('w')}); },
                {op.getType(), {getWidth(input)}})};
}

Lowered lower(ArgmaxOp op, Lowering &b) {
  Value input = b[op.getInput()];
  int64_t last = getWidth(input) - 1;
  Value tops = b.maximum("rw->r", input, [](auto x) { return x[0]; });
  // Counted from the end, so that the first of equals wins. So does a NaN.
  Value distances =
      b.maximum("rw,r->r", {input, tops},
                [&](auto x) {
                  Scalar distance = last - b.loop('w');
                  return select(x[0] == x[0], select(x[0] == x[1], distance, 0),
                                distance);
                },
                {op.getType()});
  return {b.map("r->r", distances, [&](auto x) { return last - x[0]; },
                {op.getType()})};
}

} // namespace rlx
