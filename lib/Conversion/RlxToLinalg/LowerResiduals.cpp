//===- LowerResiduals.cpp - Residual streams that are more than a sum -----===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace rlx {

static Value getMeanSquares(Lowering &b, Value rows) {
  return b.sum("rw->r", rows,
               [&](auto x) { return x[0] * x[0] / getWidth(rows); });
}

/// Makes matrices of logits doubly stochastic, or nearly.
static Value applySinkhorn(HyperConnectOp op, Lowering &b, Value logits) {
  auto normalize = [&](Value matrices, const std::string &kept) {
    Value sums = b.sum("rij->" + kept, matrices, [](auto x) { return x[0]; });
    return b.map("rij," + kept + "->rij", {matrices, sums},
                 [&](auto x) { return x[0] / (x[1] + op.getFloor()); });
  };
  Value first = b.map("rij->rij", b.softmax(logits),
                      [&](auto x) { return x[0] + op.getFloor(); });
  return b.iterate(
      b.getIndexAttr(static_cast<int64_t>(op.getIterations()) - 1),
      normalize(first, "rj"), [&](Scalar, ValueRange matrices) -> Lowered {
        // A loop must carry one buffer.
        return {
            linalg::CopyOp::create(
                b, normalize(normalize(matrices[0], "ri"), "rj"), matrices[0])
                .getResult(0)};
      })[0];
}

Lowered lower(HyperConnectOp op, Lowering &b) {
  int64_t count = op.countStreams();
  Value streams = b[op.getStreams()];
  Value scale = b[op.getScale()];
  Value logits = b.map("rn,r,n->rn",
                       {b.contract("rw,nw->rn", streams, b[op.getWeight()]),
                        getMeanSquares(b, streams), b[op.getBase()]},
                       [&](auto x) {
                         return getStreamLogit(
                             op, x[0], x[1],
                             b.at(scale, min(b.loop('n') / count, 2)), x[2]);
                       });
  auto getPart = [&](int64_t part, int64_t width) {
    return b.narrow(logits, 1, b.getIndexAttr(part * count),
                    b.getIndexAttr(width));
  };

  Lowered results{b.convert(
      b.sum("rsw,rs->rw", {b.split(streams, 1, count), getPart(0, count)},
            [&](auto x) { return x[0] * getStreamWeight(op, x[1]); }),
      op.getResult().getType())};
  ValueRange coefficients = op.getCoefficients();
  if (!coefficients.empty())
    results.push_back(b.map("rs->rs", getPart(1, count),
                            [&](auto x) { return getStreamGain(op, x[0]); },
                            {coefficients[0].getType()}));
  if (coefficients.size() > 1)
    results.push_back(
        b.join(b.map("rij->rji",
                     applySinkhorn(
                         op, b, b.split(getPart(2, count * count), 1, count)),
                     [](auto x) { return x[0]; }, {coefficients[1].getType()}),
               1));
  return results;
}

Lowered lower(MixStreamsOp op, Lowering &b) {
  auto count = static_cast<int64_t>(op.getCount());
  Value streams = b.split(b[op.getStreams()], 1, count);
  if (op.getMixing())
    streams =
        b.sum("rji,riw->rjw", {b.split(b[op.getMixing()], 1, count), streams},
              [&](auto x) {
                Scalar term = x[0] * x[1];
                return op.getUnitOffset() ? select(b.loop('i') == b.loop('j'),
                                                   term + x[1], term)
                                          : term;
              });
  Value gains = b[op.getGains()];
  if (op.getBranch())
    streams = b.map("rjw,rw->rjw", {streams, b[op.getBranch()]}, [&](auto x) {
      if (!gains)
        return x[0] + x[1];
      Scalar gain = b.at(gains, {b.loop('r'), b.loop('j')});
      return x[0] + x[1] * (op.getUnitOffset() ? gain + 1 : gain);
    });
  return {b.convert(b.join(streams, 1), op.getType())};
}

Lowered lower(MatchRmsOp op, Lowering &b) {
  Value input = b[op.getInput()];
  return {b.map(
      "rw,r,r->rw",
      {input, getMeanSquares(b, b[op.getModel()]), getMeanSquares(b, input)},
      [&](auto x) { return x[0] * getRmsRatio(op, x[1], x[2]); },
      {op.getType()})};
}

Lowered lower(AttendResidualsOp op, Lowering &b) {
  Value all = b[op.getSources().front()];
  for (Value source : op.getSources().drop_front())
    all = b.concat(all, b[source], b.getF32Type());
  Value sources = b.split(all, 1, std::ssize(op.getSources()));
  Value products =
      b.sum("rsw,w,w->rs", {sources, b[op.getNorm()], b[op.getQuery()]},
            [](auto x) { return x[0] * x[1] * x[2]; });
  Value scores = b.map(
      "rs,rs->rs", {products, b.contract("rsw,rsw->rs", sources, sources)},
      [&](auto x) {
        return x[0] / sqrt(x[1] / getWidth(sources) + op.getEpsilon());
      });
  return {b.convert(b.contract("rs,rsw->rw", b.softmax(scores), sources),
                    op.getType())};
}

} // namespace rlx
