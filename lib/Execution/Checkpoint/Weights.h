//===- Weights.h - From stored tensors to lowered weights -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_WEIGHTS_H
#define RLX_LIB_EXECUTION_CHECKPOINT_WEIGHTS_H

#include "Execution/Array.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Safetensors.h"

namespace rlx {

/// The tensors of `getLoweredTypes`. A weight that is not quantized keeps the
/// element type that it is stored in, and the param is changed to say so.
Expected<Arrays> loadWeight(ParamOp param, const Safetensors &files);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_WEIGHTS_H
