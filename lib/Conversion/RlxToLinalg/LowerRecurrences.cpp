//===- LowerRecurrences.cpp - Ops that carry a state ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/IR/MixerFormulas.h"
#include "Lowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace rlx {

using Advance = Lowering::Advance;

Lowered Lowering::scan(Value state, Value batch, Type type,
                       function_ref<Advance(Scalar, Value)> step) {
  Value sequences = getBatch(batch).sequences;
  Value source = (*this)[op->getOperand(0)];
  return iterate(
      getRows(source), {emptyRows(source, type), (*this)[state]},
      [&](Scalar row, ValueRange carried) -> Lowered {
        Scalar sequence = at(sequences, row);
        auto [output, next] = step(row, slice(carried[1], sequence));
        return {update(carried[0], row, join(output, 0)),
                update(carried[1], sequence, roundTo(next, getFormat(state)))};
      });
}

template <typename Op>
static Lowered scan(Op op, Lowering &b,
                    function_ref<Advance(Scalar, Value)> step) {
  return b.scan(op.getState(), op.getBatch(), op.getResult().getType(), step);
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
  Value steps = b.map("rh,h->rh", {b[op.getDt()], b[op.getDtBias()]},
                      [&](auto x) { return getTimeStep(op, x[0] + x[1]); });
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
                 [&](auto x) { return x[0] * length * getUnitFactor(x[1]); });
  };
  Value queries = getUnitVectors(op.getQuery(), 1 / std::sqrt(shape[1]));
  Value keys = getUnitVectors(op.getKey(), 1);
  Value values = b.split(b[op.getValue()], 1, shape[0]);
  Value decays =
      b.map("rhd,hd,h->rhd",
            {b.split(b[op.getA()], 1, shape[0]),
             b.split(b[op.getDtBias()], 0, shape[0]), b[op.getALog()]},
            [&](auto x) { return exp(getLogDecay(op, x[0] + x[1], x[2])); });
  if (!op.decaysByChannel())
    decays = b.join(decays, 1);
  Value rates = b.map("rh->rh", b[op.getB()],
                      [&](auto x) { return getWriteRate(op, x[0]); });

  return scan(op, b, [&](Scalar row, Value state) -> Advance {
    Value key = b.slice(keys, row);
    state = b.map(op.decaysByChannel() ? "hdv,hd->hdv" : "hdv,h->hdv",
                  {state, b.slice(decays, row)},
                  [](auto x) { return x[0] * x[1]; });
    Value recalled = b.contract("hd,hdv->hv", key, state);
    state =
        b.map("hdv,hd,h,hv,hv->hdv",
              {state, key, b.slice(rates, row), b.slice(values, row), recalled},
              [](auto x) { return x[0] + x[1] * x[2] * (x[3] - x[4]); });
    return {b.contract("hd,hdv->hv", b.slice(queries, row), state), state};
  });
}

Lowered lower(LightningAttentionOp op, Lowering &b) {
  int64_t heads = op.getState().getType().getShape().front();
  auto all = static_cast<int64_t>(op.getAllHeads());
  Scalar first = all > heads ? b.getRank("tensor") * heads : b.index(0);
  Value decays =
      b.map("->h", {},
            [&](auto) { return exp(getLogDecay(op, first + b.loop('h'))); },
            {.sizes = {heads}});
  auto getHeads = [&](Value rows, Scalar row) {
    return b.split(b.slice(b[rows], row), 0, heads);
  };
  return scan(op, b, [&](Scalar row, Value state) -> Advance {
    state = b.map("hdv,h,hd,hv->hdv",
                  {state, decays, getHeads(op.getKey(), row),
                   getHeads(op.getValue(), row)},
                  [](auto x) { return x[0] * x[1] + x[2] * x[3]; });
    return {b.contract("hd,hdv->hv", getHeads(op.getQuery(), row), state),
            state};
  });
}

Lowered lower(NgramIdsOp op, Lowering &b) {
  int64_t longest = op.getLongest();
  int64_t tables = std::ssize(op.getIds());
  Value tokens = b[op.getTokens()];
  // The state holds each token plus 1, the latest first, and 0 past a boundary.
  auto step = [&](Scalar row, Value state) -> Advance {
    Scalar token = b.at(tokens, row);
    Value latest =
        b.map("->j", {},
              [&](auto) {
                Scalar age = b.loop('j');
                Scalar own = select(age == 0, (token + 1).toFloat(),
                                    b.at(state, max(age - 1, 0)));
                return select(token == static_cast<int64_t>(op.getBoundary()),
                              own.like(0), own);
              },
              {.sizes = {longest}});
    Value ids = b.map(
        "->t", {},
        [&](auto) {
          Scalar modulus = 2 * b.loop('t') + op.getModulus();
          Scalar length = b.loop('t') / (tables / (longest - 1)) + 2;
          Scalar id = b.index(0);
          for (int64_t age = longest - 1; age >= 0; --age) {
            Scalar digit = max(b.at(latest, b.index(age)) - 1, 0).toInteger();
            digit = {b, arith::IndexCastOp::create(b, b.getIndexType(), digit)};
            id = select(age < length,
                        (id * op.getVocabulary() + digit) % modulus, 0);
          }
          return id;
        },
        {b.getI32Type(), {tables}});
    return {ids, b.narrow(latest, 0, b.getIndexAttr(0),
                          b.getIndexAttr(longest - 1))};
  };
  Lowered scanned = b.scan(
      op.getState(), op.getBatch(),
      RankedTensorType::get({ShapedType::kDynamic, tables}, b.getI32Type()),
      step);
  Lowered results{scanned[1]};
  for (int64_t table : llvm::seq(tables))
    results.push_back(b.join(
        b.narrow(scanned[0], 1, b.getIndexAttr(table), b.getIndexAttr(1)), 0));
  return results;
}

} // namespace rlx
