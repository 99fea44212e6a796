//===- Formulas.h - What ops do to single values --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_FORMULAS_H
#define RLX_DIALECT_FORMULAS_H

#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dialect/Scalar.h"

// Both the reference and the kernels are built from these.
namespace rlx {

Scalar activate(ActivationKind kind, Scalar x);
/// The result of a gated activation.
Scalar applyGate(ActivationOp op, Scalar gate, Scalar up);
Scalar getPositionFactor(PositionScaleOp op, Scalar position);

/// To the nearest, ties to even; what is too large saturates.
Scalar roundElement(Scalar x, Element element);
/// For values whose largest magnitude is `top`.
Scalar chooseScale(Scalar top, const NumberFormat &format);

} // namespace rlx

#endif // RLX_DIALECT_FORMULAS_H
