//===- Formulas.cpp - What ops do to single values ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Formulas.h"

#include "Rlx/Support/Codes.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace rlx {

Scalar activate(ActivationKind kind, Scalar x) {
  switch (kind) {
  case ActivationKind::Silu:
    return x * sigmoid(x);
  case ActivationKind::Gelu:
    return 0.5 * x * (1 + (x / std::numbers::sqrt2).apply<math::ErfOp>());
  case ActivationKind::GeluTanh:
    return 0.5 * x *
           (1 + (std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))
                    .apply<math::TanhOp>());
  case ActivationKind::Relu:
    return max(x, 0);
  case ActivationKind::Relu2:
    return max(x, 0) * max(x, 0);
  case ActivationKind::Sigmoid:
    return sigmoid(x);
  case ActivationKind::SwigluOai:
    return x * sigmoid(1.702 * x);
  // Situ needs a limit, and so is left to `applyGate`.
  case ActivationKind::Identity:
  case ActivationKind::Situ:
    return x;
  case ActivationKind::Tanh:
    return x.apply<math::TanhOp>();
  case ActivationKind::Softplus:
    return softplus(x);
  }
  llvm_unreachable("unknown activation");
}

Scalar activate(ActivationOp op, Scalar x) {
  Scalar y = activate(op.getKind(), x);
  if (!op.getLimit())
    return y;
  double limit = op.getLimitAttr().getValueAsDouble();
  return min(max(y, -limit), limit);
}

Scalar applyGate(ActivationOp op, Scalar gate, Scalar up) {
  ActivationKind kind = op.getKind();
  if (!op.getLimit())
    return activate(kind, gate) * up;
  double limit = op.getLimitAttr().getValueAsDouble();
  if (kind == ActivationKind::Situ)
    return softcap(gate, limit) * sigmoid(gate) *
           (op.getUpLimit() > 0 ? softcap(up, op.getUpLimit()) : up);
  gate = op.getLateLimit() ? min(activate(kind, gate), limit)
                           : activate(kind, min(gate, limit));
  up = min(max(up, -limit), limit);
  return gate * (kind == ActivationKind::SwigluOai ? up + 1 : up);
}

Scalar getGateFactor(Gating gating, Scalar gate) {
  return activate(gating == Gating::SigmoidAfter ? ActivationKind::Sigmoid
                                                 : ActivationKind::Silu,
                  gate);
}

Scalar xielu(Scalar x, Scalar positive, Scalar negative) {
  Scalar above = softplus(positive) * x * x;
  Scalar below = (0.5 + softplus(negative)) * (exp(min(x, -1e-6)) - 1 - x);
  return select(0 < x, above, below) + 0.5 * x;
}

Scalar sparsify(SparsifyOp op, Scalar centred, Scalar variance) {
  return max(centred - op.getDeviations() * sqrt(variance), 0);
}

Scalar getPositionFactor(PositionScaleOp op, Scalar position) {
  auto offset = static_cast<int64_t>(op.getOffset());
  Scalar periods = (max(position + offset, 0) / op.getPeriod()).toFloat();
  return 1 + op.getBeta().convertToDouble() * periods.apply<math::Log1pOp>();
}

Scalar getSinusoid(SinusoidOp op, Scalar position, Scalar column) {
  int64_t half = getWidth(op.getResult()) / 2;
  Scalar angle = (position + op.getOffset()).toFloat() *
                 exp((column % half).toFloat() *
                     (-std::log(1e4) / static_cast<double>(half - 1)));
  Scalar sine = angle.apply<math::SinOp>();
  return select(column < half, sine, angle.apply<math::CosOp>());
}

Scalar scoreAlone(Scoring scoring, Scalar logit) {
  return scoring == Scoring::Sigmoid ? sigmoid(logit) : sqrt(softplus(logit));
}

Scalar getMixerTerm(Scalar own, Scalar other, double margin) {
  Scalar size = max(max(other, 0 - other), own);
  return select(margin < (own - other) / size, own.like(0), exp(other - own));
}

Scalar getRmsRatio(MatchRmsOp op, Scalar wanted, Scalar own) {
  return sqrt(wanted / max(own, op.getEpsilon()));
}

Scalar getStreamLogit(HyperConnectOp op, Scalar product, Scalar meanSquare,
                      Scalar scale, Scalar base) {
  return product / sqrt(meanSquare + op.getEpsilon()) * scale + base;
}

Scalar getStreamWeight(HyperConnectOp op, Scalar logit) {
  return sigmoid(logit) + op.getFloor();
}

Scalar getStreamGain(HyperConnectOp op, Scalar logit) {
  return op.getGain() * sigmoid(logit) + op.getGainFloor();
}

/// The largest power of two that is at most the magnitude of `x`, or 0.
static Scalar floorToPowerOfTwo(Scalar x) {
  return (x.toBits() & 0x7F800000).fromBits();
}

Scalar roundElement(Scalar x, Element element) {
  double largest = getLargestValue(element);
  const llvm::fltSemantics *semantics = getSemantics(element);
  if (element == Element::NF4 || element == Element::FP4) {
    std::vector<float> values = listCodeValues(element);
    llvm::sort(values);
    Scalar nearest = x.like(values.front());
    for (auto [lower, upper] : llvm::zip(values, llvm::drop_begin(values)))
      nearest = select((lower + upper) / 2 < x, x.like(upper), nearest);
    return nearest;
  }
  x = min(max(x, semantics ? -largest : -largest - 1), largest);
  if (!semantics)
    return x.apply<math::RoundEvenOp>();
  Scalar spacing =
      max(floorToPowerOfTwo(x),
          std::ldexp(1, APFloat::semanticsMinExponent(*semantics))) /
      (1 << (APFloat::semanticsPrecision(*semantics) - 1));
  return (x / spacing).apply<math::RoundEvenOp>() * spacing;
}

Scalar chooseScale(Scalar top, const NumberFormat &format) {
  double largest = getLargestValue(format.element);
  Scalar scale = top / largest;
  // As in the OCP's microscaling formats.
  if (format.getScaleElement() == Element::E8M0)
    scale = floorToPowerOfTwo(top) / std::exp2(std::ilogb(largest));
  if (format.getScaleElement() == Element::FP8)
    scale = roundElement(scale, Element::FP8);
  return scale;
}

} // namespace rlx
