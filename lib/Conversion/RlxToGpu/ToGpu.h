//===- ToGpu.h - A function as launches of kernels ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_TOGPU_H
#define RLX_LIB_CONVERSION_RLXTOGPU_TOGPU_H

#include "Planner.h"

namespace rlx {

// The attributes from which `exportBundle` reads what upstream's ops do not
// say.
/// On the function: its step, and the form of its batch.
inline constexpr llvm::StringLiteral stepMark = "rlx_gpu.step";
/// On a launch or a call: its sites and its costs.
inline constexpr llvm::StringLiteral launchMark = "rlx_gpu.launch";
/// On a kernel, a call or an object: its family and its variant.
inline constexpr llvm::StringLiteral kernelMark = "rlx_gpu.kernel";
/// On an argument: the buffer that the caller passes there.
inline constexpr llvm::StringLiteral bufferMark = "rlx_gpu.buffer";

/// Those of the host's side of a launch.
void insertHostDialects(mlir::DialectRegistry &registry);

/// The ops that have no kernel, and those that share a cache or quantized
/// values with them. Fused regions that hold one are undone.
LeftOps findLeftOps(mlir::FunctionOpInterface function, Step step,
                    BatchForm batch);

/// Puts each kernel in a `gpu.module` beside the function, and launches them in
/// the place of its ops. Unless some are `left`, a function that takes a batch
/// works on buffers alone. So does any function if `left` is null.
Error convertToGpu(mlir::FunctionOpInterface function, Step step,
                   const DispatchTable &table, BatchForm batch,
                   const LeftOps *left);

/// Replaces the buffers of a function with upstream's ops, or with arguments.
mlir::LogicalResult lowerBuffers(mlir::FunctionOpInterface function);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_TOGPU_H
