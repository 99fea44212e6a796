//===- MixerFormulas.cpp - The gates and slopes of mixers -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "MixerFormulas.h"

#include <numbers>

using namespace rlx;

/// `2 ** (-8 * steps / heads)`.
static Scalar getSlope(Scalar steps, uint64_t heads) {
  return exp(steps * (-8 * std::numbers::ln2 / static_cast<double>(heads)));
}

/// The slopes fall geometrically over a power of two of heads. Any further
/// heads take the slopes between those.
Scalar rlx::getAlibiSlope(AttentionOp op, Scalar head) {
  uint64_t even = llvm::bit_floor(op.getAlibiHeads());
  Scalar own = head.toFloat();
  return op.getAlibi() *
         getSlope(select(own < even, own + 1, own - even + 0.5), even);
}

Scalar rlx::getTimeStep(SsmOp op, Scalar dt) {
  Scalar step = softplus(dt);
  if (mlir::FloatAttr least = op.getDtMinAttr())
    step = max(step, least.getValueAsDouble());
  if (mlir::FloatAttr most = op.getDtMaxAttr())
    step = min(step, most.getValueAsDouble());
  return step;
}

Scalar rlx::getLogDecay(GatedDeltaOp op, Scalar a, Scalar aLog) {
  return op.getLowerBound() != 0 ? op.getLowerBound() * sigmoid(exp(aLog) * a)
                                 : 0 - exp(aLog) * softplus(a);
}

Scalar rlx::getWriteRate(GatedDeltaOp op, Scalar b) {
  return op.getNegativeEigenvalues() ? 2 * sigmoid(b) : sigmoid(b);
}

Scalar rlx::getLogDecay(LightningAttentionOp op, Scalar head) {
  return -op.getRate() * getSlope((head + 1).toFloat(), op.getAllHeads());
}
