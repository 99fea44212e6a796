//===- RlxGpu.h - The rlx_gpu dialect -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXGPU_H
#define RLX_DIALECT_RLXGPU_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Rlx/Dialect/RlxGpuDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Rlx/Dialect/RlxGpuTypes.h.inc"

#define GET_OP_CLASSES
#include "Rlx/Dialect/RlxGpu.h.inc"

namespace rlx::gpu {
/// The same numbers on NVIDIA and AMD.
inline constexpr unsigned globalSpace = 1;
inline constexpr unsigned sharedSpace = 3;

inline constexpr llvm::StringLiteral mainloopMark = "rlx_gpu.mainloop";

inline bool isShared(mlir::Value pointer) {
  return mlir::cast<mlir::LLVM::LLVMPointerType>(pointer.getType())
             .getAddressSpace() == sharedSpace;
}
} // namespace rlx::gpu

#endif // RLX_DIALECT_RLXGPU_H
