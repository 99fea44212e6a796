//===- Hopper.h - Lowers the ops of sm_90 and later -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_GPUTOLLVM_HOPPER_H
#define RLX_LIB_CONVERSION_GPUTOLLVM_HOPPER_H

#include "Rlx/Dispatch/TargetInfo.h"
#include "mlir/IR/Operation.h"

namespace rlx {

/// The start of the names of the functions that stand for `wgmma`, which LLVM
/// has no intrinsic for. The optimiser and the emulator see them as calls, and
/// they become assembly just before code generation.
inline constexpr StringRef wgmmaPrefix = "rlx.wgmma.";

/// Replaces the ops of RlxGpuHopper.td in the one kernel of `module`.
mlir::LogicalResult lowerHopperOps(mlir::Operation *module,
                                   const TargetInfo &target);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_GPUTOLLVM_HOPPER_H
