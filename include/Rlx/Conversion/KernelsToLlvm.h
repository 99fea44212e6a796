//===- KernelsToLlvm.h - Kernels in the LLVM dialect ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CONVERSION_KERNELSTOLLVM_H
#define RLX_CONVERSION_KERNELSTOLLVM_H

#include "Rlx/Dispatch/TargetInfo.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// The global that holds all shared memory of a lowered kernel.
inline constexpr StringRef sharedMemorySymbol = "shared";

/// Lowers the function of a kernel to the LLVM dialect, with the ops of
/// NVVM or ROCDL.
mlir::LogicalResult lowerKernel(mlir::ModuleOp module, int64_t sharedBytes,
                                const TargetInfo &target);

} // namespace rlx

#endif // RLX_CONVERSION_KERNELSTOLLVM_H
