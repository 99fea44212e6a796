//===- SharedMemory.h - How much a refused kernel would need --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_SHAREDMEMORY_H
#define RLX_LIB_KERNELS_SHAREDMEMORY_H

#include "Rlx/Kernels/Region.h"

namespace rlx {

/// Returns the bytes of shared memory for which `buildKernels` refuses these
/// ops, or nothing if it has another reason.
std::optional<int64_t>
findRefusedSharedBytes(ArrayRef<mlir::Operation *> ops,
                       const std::optional<Choice> &choice,
                       const KernelSetting &setting);

} // namespace rlx

#endif // RLX_LIB_KERNELS_SHAREDMEMORY_H
