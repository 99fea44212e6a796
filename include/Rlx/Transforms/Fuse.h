//===- Fuse.h - Fusing all that pays --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TRANSFORMS_FUSE_H
#define RLX_TRANSFORMS_FUSE_H

#include "Rlx/Analysis/Fusions.h"

namespace rlx {

/// Fuses what occurs `minCount` times within `root`, the best first. Warns if
/// the search is cut short.
void fuseAll(mlir::Operation *root, const FusionPrices &prices,
             int64_t minCount = 1);

} // namespace rlx

#endif // RLX_TRANSFORMS_FUSE_H
