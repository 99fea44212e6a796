//===- RlxGpu.h - The rlx_gpu dialect -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXGPU_H
#define RLX_DIALECT_RLXGPU_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Rlx/Dialect/RlxGpuDialect.h.inc"
#include "Rlx/Dialect/RlxGpuEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Rlx/Dialect/RlxGpuAttributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Rlx/Dialect/RlxGpuTypes.h.inc"

namespace rlx::gpu {
struct WarpResource : mlir::SideEffects::Resource::Base<WarpResource> {
  llvm::StringRef getName() final { return "warp"; }
};
struct LabelResource : mlir::SideEffects::Resource::Base<LabelResource> {
  llvm::StringRef getName() final { return "labels"; }
};

bool isAccumulator(FragmentType type);
bool isOperand(FragmentType type);
} // namespace rlx::gpu

#define GET_OP_CLASSES
#include "Rlx/Dialect/RlxGpu.h.inc"

namespace rlx::gpu {
/// The same numbers on NVIDIA and AMD.
inline constexpr unsigned globalSpace = 1;
inline constexpr unsigned sharedSpace = 3;

inline constexpr llvm::StringLiteral mainloopMark = "rlx_gpu.mainloop";

/// The arch that a `gpu.module` of kernels is for.
inline constexpr llvm::StringLiteral archMark = "rlx_gpu.arch";
// Of a kernel: the threads of a block, and its shared memory once allocated.
inline constexpr llvm::StringLiteral threadsMark = "rlx_gpu.threads";
inline constexpr llvm::StringLiteral sharedBytesMark = "rlx_gpu.shared_bytes";

// Of a kernel: the blocks of a cluster, and the arguments that are tensor maps.
inline constexpr llvm::StringLiteral clusterMark = "rlx_gpu.cluster";
inline constexpr llvm::StringLiteral tensorMapsMark = "rlx_gpu.tensor_maps";

inline bool isShared(mlir::Value pointer) {
  return mlir::cast<mlir::LLVM::LLVMPointerType>(pointer.getType())
             .getAddressSpace() == sharedSpace;
}
} // namespace rlx::gpu

#endif // RLX_DIALECT_RLXGPU_H
