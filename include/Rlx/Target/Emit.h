//===- Emit.h - Kernels as PTX, code objects and MSL ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TARGET_EMIT_H
#define RLX_TARGET_EMIT_H

#include "Rlx/Conversion/ToKernels.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace rlx {

/// The optimised module of a kernel for NVIDIA or AMD, which both the back end
/// and the emulator take.
Expected<std::unique_ptr<llvm::Module>>
buildLlvmModule(const Program &program, size_t kernel,
                llvm::LLVMContext &context);

/// LLVM does not know that all lanes must reach an `mma.sync` together, and
/// without this would move one into a branch.
void markCollectives(llvm::Module &module);
/// Gives the module the target's triple and data layout, and runs `-O3`.
Error optimize(llvm::Module &module, const TargetInfo &target);

/// The contents of the kernel's file.
Expected<std::string> emitKernel(const Program &program, size_t kernel);

} // namespace rlx

#endif // RLX_TARGET_EMIT_H
