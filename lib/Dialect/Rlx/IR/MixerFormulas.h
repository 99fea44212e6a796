//===- MixerFormulas.h - The gates and slopes of mixers -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_IR_MIXERFORMULAS_H
#define RLX_LIB_DIALECT_RLX_IR_MIXERFORMULAS_H

#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dialect/Scalar.h"

// Both the reference and the kernels are built from these. A head is counted
// over all ranks.
namespace rlx {

Scalar getAlibiSlope(AttentionOp op, Scalar head);

/// From `dt + dt_bias`.
Scalar getTimeStep(SsmOp op, Scalar dt);
/// From `a + dt_bias`.
Scalar getLogDecay(GatedDeltaOp op, Scalar a, Scalar aLog);
/// How much of its error a token writes, from `b`.
Scalar getWriteRate(GatedDeltaOp op, Scalar b);
Scalar getLogDecay(LightningAttentionOp op, Scalar head);
/// What scales a query or a key of the delta rule to unit length.
inline Scalar getUnitFactor(Scalar squares) { return 1 / sqrt(squares + 1e-6); }

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_IR_MIXERFORMULAS_H
