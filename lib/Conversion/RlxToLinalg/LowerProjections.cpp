//===- LowerProjections.cpp - Ops with a matrix ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace rlx {

Lowered lower(EmbedOp op, Lowering &b) {
  int64_t vocabulary = getShape(op.getWeight().getType()).front();
  Scalar first = op.getRanks() ? b.getRank("tensor") * vocabulary : b.index(0);
  return {b.map("r->rw", b[op.getTokens()],
                [&](auto x) {
                  Scalar token = x[0] + op.getOffset() - first;
                  Scalar row = min(max(token, 0), vocabulary - 1);
                  return select(
                      row == token,
                      b.decodeElement(op.getWeight(), {row, b.loop('w')}), 0);
                },
                {op.getType(), {getWidth(op.getResult())}})};
}

Lowered lower(QuantizeOp op, Lowering &b) {
  return {
      b.roundTo(b[op.getInput()], op.getType().getFormat(), b[op.getScale()])};
}

Lowered lower(LinearOp op, Lowering &b) {
  Value input = b[op.getInput()];
  Value weight = b[op.getWeight()];
  Value zeros =
      b.fill(b.emptyRows(input, op.getType().clone(b.getF32Type())), 0);
  Value product =
      op.getTransposed()
          ? linalg::MatmulOp::create(b, zeros.getType(), {input, weight}, zeros)
                .getResult(0)
          : linalg::MatmulTransposeBOp::create(b, b.getLoc(), zeros.getType(),
                                               {input, weight}, zeros)
                .getResult(0);
  if (!op.getBias())
    return {b.convert(product, op.getType())};
  return {b.map("rn,n->rn", {product, b[op.getBias()]},
                [](auto x) { return x[0] + x[1]; }, {op.getType()})};
}

Lowered lower(GroupedLinearOp op, Lowering &b) {
  Value products =
      b.contract("rgk,gnk->rgn", b.split(b[op.getInput()], 1, op.getGroups()),
                 b.split(b[op.getWeight()], 0, op.getGroups()));
  return {b.convert(b.join(products, 1), op.getType())};
}

Lowered lower(ExpertLinearOp op, Lowering &b) {
  Value input = b[op.getInput()];
  Value ids = b[op.getIds()];
  Value scales = b[op.getScales()];
  Value bias = b[op.getBias()];
  Scalar first =
      op.getRanks() ? b.getRank("expert") * op.getExperts() : b.index(0);

  auto project = [&](Scalar row, Scalar choice) {
    Scalar id = b.at(ids, {row, choice}) - first;
    Scalar expert = min(max(id, 0), op.getExperts() - 1);
    Value vector = getShape(input.getType()).size() == 3
                       ? b.slice(input, {row, choice})
                       : b.slice(input, row);
    Value product =
        b.contract("k,nk->n", vector, b.decode(op.getWeight(), expert));
    return b.map("n->n", product, [&](auto x) {
      Scalar y = scales ? x[0] * b.at(scales, {row, choice}) : x[0];
      return select(expert == id,
                    bias ? y + b.at(bias, {expert, b.loop('n')}) : y, 0);
    });
  };
  return b.iterate(
      b.getRows(ids), b.emptyRows(ids, op.getType()),
      [&](Scalar row, ValueRange outer) {
        return b.iterate(
            b.getIndexAttr(op.getTopK()), outer,
            [&](Scalar choice, ValueRange result) -> Lowered {
              return {b.update(result[0], {row, choice}, project(row, choice))};
            });
      });
}

} // namespace rlx
