//===- LowerRecurrences.cpp - Ops that carry a state ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"

using namespace mlir;

namespace rlx {

namespace {
/// What one token gives.
struct Advance {
  Value output, state;
};
} // namespace

/// Takes the rows in order, each with the state of its sequence.
template <typename Op>
static Lowered scan(Op op, Lowering &b,
                    function_ref<Advance(Scalar, Value)> step) {
  Value sequences = b.getBatch(op.getBatch()).sequences;
  Value source = b[op->getOperand(0)];
  NumberFormat format = op.getState().getType().getFormat();
  return b.iterate(
      b.getRows(source),
      {b.emptyRows(source, op.getResult().getType()), b[op.getState()]},
      [&](Scalar row, ValueRange carried) -> Lowered {
        Scalar sequence = b.at(sequences, row);
        auto [output, state] = step(row, b.slice(carried[1], sequence));
        return {b.update(carried[0], row, b.join(output, 0)),
                b.update(carried[1], sequence, b.roundTo(state, format))};
      });
}

Lowered lower(ConvOp op, Lowering &b) {
  Value input = b[op.getInput()];
  Value weight = b[op.getWeight()];
  Value bias = b[op.getBias()];
  return scan(op, b, [&](Scalar row, Value state) -> Advance {
    Value window =
        b.concat(state, b.split(b.slice(input, row), 0, getWidth(input)),
                 b.getF32Type());
    Value output =
        b.map("w->w", b.contract("wk,wk->w", window, weight), [&](auto x) {
          return activate(op.getKind(),
                          bias ? x[0] + b.at(bias, b.loop('w')) : x[0]);
        });
    return {output, b.narrow(window, 1, b.getIndexAttr(1),
                             b.getIndexAttr(getWidth(state)))};
  });
}

/// From one vector of `size` values per group of heads, one per head.
static Value shareAmongHeads(Lowering &b, Value rows, int64_t size,
                             int64_t heads) {
  int64_t groups = getWidth(rows) / size;
  return b.split(
      b.join(b.map("rgn->rgjn", b.split(rows, 1, groups),
                   [](auto x) { return x[0]; }, {.sizes = {heads / groups}}),
             1),
      1, heads);
}

Lowered lower(SsmOp op, Lowering &b) {
  ArrayRef<int64_t> shape = op.getState().getType().getShape();
  Value inputs = b.split(b[op.getInput()], 1, shape[0]);
  Value writers = shareAmongHeads(b, b[op.getB()], shape[2], shape[0]);
  Value readers = shareAmongHeads(b, b[op.getC()], shape[2], shape[0]);
  Value steps =
      b.map("rh,h->rh", {b[op.getDt()], b[op.getDtBias()]}, [&](auto x) {
        Scalar step = softplus(x[0] + x[1]);
        if (FloatAttr least = op.getDtMinAttr())
          step = max(step, least.getValueAsDouble());
        if (FloatAttr most = op.getDtMaxAttr())
          step = min(step, most.getValueAsDouble());
        return step;
      });
  Value decays = b[op.getALog()];
  Value skips = b[op.getD()];
  StringRef spec = getShape(decays.getType()).size() == 2
                       ? "hpn,hn,h,hp,hn->hpn"
                       : "hpn,h,h,hp,hn->hpn";
  return scan(op, b, [&](Scalar row, Value state) -> Advance {
    Value input = b.slice(inputs, row);
    state = b.map(
        spec,
        {state, decays, b.slice(steps, row), input, b.slice(writers, row)},
        [](auto x) {
          return exp(0 - x[2] * exp(x[1])) * x[0] + x[2] * x[3] * x[4];
        });
    Value read = b.contract("hpn,hn->hp", state, b.slice(readers, row));
    return {b.map("hp,h,hp->hp", {read, skips, input},
                  [](auto x) { return x[0] + x[1] * x[2]; }),
            state};
  });
}

Lowered lower(GatedDeltaOp op, Lowering &b) {
  ArrayRef<int64_t> shape = op.getState().getType().getShape();
  auto getUnitVectors = [&](Value rows, double length) {
    Value heads = shareAmongHeads(b, b[rows], shape[1], shape[0]);
    return b.map("rhd,rh->rhd",
                 {heads, b.contract("rhd,rhd->rh", heads, heads)},
                 [&](auto x) { return x[0] * length / sqrt(x[1] + 1e-6); });
  };
  Value queries = getUnitVectors(op.getQuery(), 1 / std::sqrt(shape[1]));
  Value keys = getUnitVectors(op.getKey(), 1);
  Value values = b.split(b[op.getValue()], 1, shape[0]);
  Value decays =
      b.map("rh,h,h->rh", {b[op.getA()], b[op.getDtBias()], b[op.getALog()]},
            [](auto x) { return exp(0 - exp(x[2]) * softplus(x[0] + x[1])); });
  Value rates =
      b.map("rh->rh", b[op.getB()], [](auto x) { return sigmoid(x[0]); });

  return scan(op, b, [&](Scalar row, Value state) -> Advance {
    Value key = b.slice(keys, row);
    state = b.map("hdv,h->hdv", {state, b.slice(decays, row)},
                  [](auto x) { return x[0] * x[1]; });
    Value recalled = b.contract("hd,hdv->hv", key, state);
    state =
        b.map("hdv,hd,h,hv,hv->hdv",
              {state, key, b.slice(rates, row), b.slice(values, row), recalled},
              [](auto x) { return x[0] + x[1] * x[2] * (x[3] - x[4]); });
    return {b.contract("hd,hdv->hv", b.slice(queries, row), state), state};
  });
}

} // namespace rlx
