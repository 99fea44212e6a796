//===- FoldLayers.h - One layer for each kind of layer --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_REWRITES_FOLDLAYERS_H
#define RLX_LIB_DIALECT_RLX_REWRITES_FOLDLAYERS_H

#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// Erases each layer that is like an earlier one, between like neighbours, and
/// has that one count for it: see `getRepeats`. The functions then compute
/// something else, but cost the same, and are many times quicker to analyse.
void foldLayers(mlir::ModuleOp module);

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_REWRITES_FOLDLAYERS_H
