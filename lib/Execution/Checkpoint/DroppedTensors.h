//===- DroppedTensors.h - Tensors that a run would pass over --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_DROPPEDTENSORS_H
#define RLX_LIB_EXECUTION_CHECKPOINT_DROPPEDTENSORS_H

#include "Safetensors.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

/// Fails if the module of a quantized weight has a tensor that would change the
/// results, and that nothing applies.
Error checkNothingIsDropped(mlir::func::FuncOp function,
                            const Safetensors &files);

/// Fails if a head that the config ties to the embeddings is stored with other
/// values. Given such a checkpoint, transformers unties the two.
Error checkTiedHead(mlir::func::FuncOp function, const Safetensors &files);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_DROPPEDTENSORS_H
