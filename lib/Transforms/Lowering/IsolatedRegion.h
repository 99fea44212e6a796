//===- IsolatedRegion.h - A fused region, in a function of its own --------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDREGION_H
#define RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDREGION_H

#include "IsolatedOp.h"

#include <map>

namespace rlx {

/// The `rlx.fused` in which `op` shares its kernels, or else `op`.
mlir::Operation *getLaunchedOp(mlir::Operation *op);

/// `anchor` with all that is fused with it, as the model runs it. Should the
/// region's sizes need the rest of the model, it is `anchor` alone.
IsolatedOp isolateRegion(mlir::Operation *anchor, const Extents &extents);

/// As `IsolatedOp::listNeighbours`, but a region keeps its ops if it can.
std::vector<IsolatedOp> listRegionNeighbours(const IsolatedOp &region);

/// By the buffer's name, what the values of each i32 argument must stay below.
std::map<std::string, int64_t, std::less<>>
findIndexLimits(const IsolatedOp &region);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_LOWERING_ISOLATEDREGION_H
