//===- Annotations.h - What an importer knew of each op -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_IR_ANNOTATIONS_H
#define RLX_LIB_DIALECT_RLX_IR_ANNOTATIONS_H

#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

/// The size of a weight in its checkpoint; null if no header gave it.
StoredSizeAttr getStoredSize(ParamOp param);
void setStoredSize(ParamOp param, std::optional<int64_t> parameters,
                   std::optional<int64_t> bytes);

/// The name of the open question that hides which kernel the op needs, or null.
mlir::StringAttr getDependsOn(mlir::Operation *op);
void setDependsOn(mlir::Operation *op, StringRef question);

/// The bytes that an engine stores for each entry that this op writes to a
/// cache, or null if they are those of the cache's type.
mlir::IntegerAttr getEntryBytes(mlir::Operation *write);
void setEntryBytes(mlir::Operation *write, int64_t bytes);
/// For a rewrite that changes what an entry holds.
void forgetEntryBytes(mlir::Operation *write);

/// How many ops this one stands for, which is 1 unless `foldLayers` has run.
int64_t getRepeats(mlir::Operation *op);
/// Takes a count for each layer, by its number.
void setRepeats(mlir::Operation *function, ArrayRef<int64_t> counts);

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_IR_ANNOTATIONS_H
