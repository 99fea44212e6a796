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
                  [&](auto x) { return activate(op.getKind(), x[0]); },
                  {op.getType()})};

  std::string gateLoops = all;
  if (!up) {
    bool alternates = op.getKind() == ActivationKind::SwigluOai;
    Value halves =
        b.split(gate, last, alternates ? getWidth(op.getResult()) : 2);
    auto getHalf = [&](int64_t half) {
      return b.join(b.narrow(halves, last + alternates, b.getIndexAttr(half),
                             b.getIndexAttr(1)),
                    last);
    };
    gate = getHalf(0);
    up = getHalf(1);
  } else if (getWidth(gate) == 1) {
    gate = b.join(gate, last - 1);
    gateLoops.pop_back();
  }
  return {b.map(gateLoops + "," + all + "->" + all, {gate, up},
                [&](auto x) { return applyGate(op, x[0], x[1]); },
                {op.getType()})};
}

Lowered lower(NormOp op, Lowering &b) {
  Value gate = b[op.getGate()];
  auto gateIf = [&](Value rows, Gating when) {
    if (op.getGating() != when)
      return rows;
    return b.map("rw,rw->rw", {rows, gate}, [](auto x) {
      return x[0] * activate(ActivationKind::Silu, x[1]);
    });
  };
  int64_t width = op.getGroupWidth();
  int64_t ranks = op.getRanks().value_or(1);
  Value groups = b.split(gateIf(b[op.getInput()], Gating::Before), 1,
                         getWidth(op.getInput()) / width);
  auto average = [&](Lowering::Body term) {
    Value means = b.sum("rgw->rg", groups, term);
    if (ranks > 1)
      means = b.communicate("all_reduce", ranks, means, means.getType());
    return b.map("rg->rg", means,
                 [&](auto x) { return x[0] / (width * ranks); });
  };

  if (op.getKind() == NormKind::Layer)
    groups =
        b.map("rgw,rg->rgw", {groups, average([](auto x) { return x[0]; })},
              [](auto x) { return x[0] - x[1]; });
  Value variances = average([](auto x) { return x[0] * x[0]; });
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
  return {b.convert(gateIf(b.join(groups, 1), Gating::After), op.getType())};
}

Lowered lower(AddOp op, Lowering &b) {
  return {b.map("rw,rw->rw", {b[op.getLhs()], b[op.getRhs()]},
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
