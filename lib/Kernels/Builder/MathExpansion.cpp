//===- MathExpansion.cpp - Math without a vendor's library ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "KernelFrame.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

using namespace mlir;
using namespace rlx;

/// The polynomials reduce an angle with an error that grows with it, and RoPE's
/// angles are as large as positions.
static Scalar reduceAngle(Scalar angle) {
  constexpr double turn = 2 * std::numbers::pi;
  constexpr double high = static_cast<float>(turn);
  Scalar turns = (angle * (1 / turn)).apply<math::RoundEvenOp>();
  return fma(turns, angle.like(high - turn),
             fma(turns, angle.like(-high), angle));
}

void rlx::expandMath(ModuleOp module) {
  SmallVector<Operation *> left;
  module.walk([&](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (isa<math::SinOp, math::CosOp>(op))
      op->setOperand(0, reduceAngle({b, op->getOperand(0)}));
    if (isa<math::SinOp, math::CosOp, math::TanhOp, math::ErfOp, math::LogOp,
            math::Log1pOp>(op))
      left.push_back(op);
    if (auto exp = dyn_cast<math::ExpOp>(op)) {
      Scalar power = Scalar(b, exp.getOperand()) * std::numbers::log2e;
      exp.replaceAllUsesWith(Value(power.apply<math::Exp2Op>()));
      exp.erase();
    }
  });
  RewritePatternSet patterns(module.getContext());
  populateMathPolynomialApproximationPatterns(patterns,
                                              [](StringRef) { return true; });
  (void)applyOpPatternsGreedily(
      left, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}
