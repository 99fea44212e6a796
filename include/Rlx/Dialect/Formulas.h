//===- Formulas.h - What ops do to single values --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_FORMULAS_H
#define RLX_DIALECT_FORMULAS_H

#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dialect/Scalar.h"

// Both the reference and the kernels are built from these.
namespace rlx {

Scalar activate(ActivationKind kind, Scalar x);
/// The result of an activation without a gate.
Scalar activate(ActivationOp op, Scalar x);
/// The result of a gated activation.
Scalar applyGate(ActivationOp op, Scalar gate, Scalar up);
/// What a norm's gate multiplies by.
Scalar getGateFactor(Gating gating, Scalar gate);
Scalar xielu(Scalar x, Scalar positive, Scalar negative);
/// `centred` is a value less the mean.
Scalar sparsify(SparsifyOp op, Scalar centred, Scalar variance);
Scalar getPositionFactor(PositionScaleOp op, Scalar position);
Scalar getSinusoid(SinusoidOp op, Scalar position, Scalar column);

/// For the scorings in which no expert's score depends on another's.
Scalar scoreAlone(Scoring scoring, Scalar logit);
/// What an expert that is not ahead adds to the sum of another's `sparsemixer`
/// softmax.
Scalar getMixerTerm(Scalar own, Scalar other, double margin);

/// From the mean squares of the model and of the input.
Scalar getRmsRatio(MatchRmsOp op, Scalar wanted, Scalar own);
/// `product` is that of the streams as they are with a row of the weight.
Scalar getStreamLogit(HyperConnectOp op, Scalar product, Scalar meanSquare,
                      Scalar scale, Scalar base);
/// How much a stream gives to the block, and takes from it.
Scalar getStreamWeight(HyperConnectOp op, Scalar logit);
Scalar getStreamGain(HyperConnectOp op, Scalar logit);

/// To the nearest, ties to even; what is too large saturates.
Scalar roundElement(Scalar x, Element element);
/// For values whose largest magnitude is `top`.
Scalar chooseScale(Scalar top, const NumberFormat &format);

} // namespace rlx

#endif // RLX_DIALECT_FORMULAS_H
