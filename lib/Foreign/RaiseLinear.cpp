//===- RaiseLinear.cpp - Finds linear layers ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Raiser.h"

using namespace mlir;
using namespace rlx;

/// `term` is a sum of products, to which `bias` is added unless it is null.
static Value raiseProduct(Raiser &r, Term *term, Term *bias) {
  std::optional<Reduced> sum = r.findReduction(term);
  if (!sum || !isa<arith::AddFOp>(sum->combiner) ||
      r.resolve(term)->strides != Strides::identity(r.count) ||
      sum->rows != r.count || !r.absorbs(sum->op))
    return {};
  int64_t k = sum->width;
  if (r.getNumber(sum->start) != 0) {
    if (bias)
      return {};
    bias = sum->start;
  }

  auto raise = [&](Term *left, Term *right) -> Value {
    int64_t m = 0, n = 0;
    // Sets the sizes that the holder would have as the weight.
    auto isWeight = [&](Term *holder, bool isTransposed) {
      n = r.countElements(holder->tensor) / k;
      m = n > 0 ? r.count / n : 0;
      return n > 0 && m * n == r.count && !isDynamicSize(n) &&
             holder->strides == Strides({{m, 0},
                                         {n, isTransposed ? 1 : k},
                                         {k, isTransposed ? n : 1}});
    };
    Term *weight = r.findOperand(right, [&](Term *holder) {
      return isWeight(holder, false) || isWeight(holder, true);
    });
    if (!weight || r.isSame(left, right))
      return {};
    bool isTransposed = !isWeight(weight, false);
    Value input = r.findOperand(left, Strides({{m, k}, {n, 0}, {k, 1}}));
    Value vector = bias ? r.findVector(bias, m, n) : Value();
    // In a matrix times a vector, the matrix is the weight.
    if (!input || (bias && !vector) ||
        (getShape(weight->tensor.getType()).size() == 1 && m > 1 &&
         !isDynamicSize(m) && getShape(input.getType()).size() == 2))
      return {};

    Value rows = r.reshape(input, {m, k});
    Value matrix =
        r.reshape(weight->tensor, {isTransposed ? k : n, isTransposed ? n : k});
    Value addend = r.reshape(vector, n);
    return LinearOp::create(r.builder, sum->op->getLoc(), r.getType({m, n}),
                            rows, matrix, addend, /*precision=*/nullptr,
                            isTransposed, /*site=*/nullptr);
  };
  return r.matchEitherOrder<arith::MulFOp>(sum->part, raise);
}

Value rlx::raiseLinear(Raiser &r) {
  if (Value biased = r.matchEitherOrder<arith::AddFOp>(
          r.root,
          [&](Term *term, Term *bias) { return raiseProduct(r, term, bias); }))
    return biased;
  return raiseProduct(r, r.root, /*bias=*/nullptr);
}
