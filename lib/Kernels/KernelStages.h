//===- KernelStages.h - What a kernel goes through once it is written -----===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_KERNELSTAGES_H
#define RLX_LIB_KERNELS_KERNELSTAGES_H

#include "Rlx/Dispatch/TargetInfo.h"
#include "Rlx/Runtime/Bundle.h"
#include "mlir/IR/Operation.h"

namespace rlx {

// Each takes the function of a kernel.

/// The number in an attribute of a kernel; 0 if it has none.
int64_t getMark(mlir::Operation *kernel, StringRef name);

/// The tensor maps in a kernel's `rlx_gpu.tensor_maps`, or in the `tensor_maps`
/// of its binary, which lists the five numbers of each. `maps` may be null.
std::vector<TensorMap> getTensorMaps(mlir::Attribute maps);

bool hasTiles(mlir::Operation *kernel);
/// Replaces tiles with fragments, and maps with the code of each lane.
mlir::LogicalResult lowerTiles(mlir::Operation *kernel,
                               const TargetInfo &target);

/// The shared memory that `allocateShared` would need.
int64_t measureShared(mlir::Operation *kernel);
/// Gives an offset to each buffer in shared memory that has none, and marks the
/// kernel with the total, which it returns. Tiles must be lowered.
int64_t allocateShared(mlir::Operation *kernel);

} // namespace rlx

#endif // RLX_LIB_KERNELS_KERNELSTAGES_H
