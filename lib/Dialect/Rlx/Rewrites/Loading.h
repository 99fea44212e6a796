//===- Loading.h - What an engine changes as it loads a model -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_REWRITES_LOADING_H
#define RLX_LIB_DIALECT_RLX_REWRITES_LOADING_H

#include "Rlx/Dialect/Rewrites.h"

namespace rlx {

/// Gives the weights, activations and caches that are of type `from` the type
/// `to`. What a 16-bit model keeps in f32, such as its router's logits, stays.
/// So do the KV caches with `keepsCaches`.
Error castModel(mlir::ModuleOp module, Element from, Element to,
                bool keepsCaches);

/// Stores the weights of these projections in `format`. Their inputs are then
/// not quantized, unless the weights only get other groups.
Error convertWeights(ArrayRef<mlir::Operation *> projections,
                     NumberFormat format);

/// Stores the caches or state of these ops in `format`, and all of the same
/// type.
Error convertCaches(mlir::ModuleOp module, ArrayRef<mlir::Operation *> users,
                    NumberFormat format);

/// Lets sharding round each rank's part of the op's weights up to whole blocks.
void allowPadding(mlir::Operation *op, int64_t block);

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_REWRITES_LOADING_H
