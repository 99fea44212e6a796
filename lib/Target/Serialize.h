//===- Serialize.h - Kernels as objects of a gpu.binary -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TARGET_SERIALIZE_H
#define RLX_LIB_TARGET_SERIALIZE_H

#include "Rlx/Dispatch/TargetInfo.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class Module;
} // namespace llvm

namespace rlx {

/// Makes the function an entry point, and optimises the module.
Error prepareKernel(llvm::Module &module, mlir::Operation *kernel,
                    int64_t threads, const TargetInfo &target);
/// PTX, or a linked code object.
/// Whether the kernel may be launched before the one before it has ended.
bool waitsForEarlierKernels(const llvm::Module &module);
Expected<std::string> generateCode(llvm::Module &module,
                                   const TargetInfo &target);

/// Those of lowered kernels, with their translations to LLVM IR.
void insertTargetDialects(mlir::DialectRegistry &registry);
/// Lets a `gpu.binary` have Metal as its target.
void registerMetalTarget(mlir::DialectRegistry &registry);

/// The `#gpu.object` of a `gpu.module` that has been through the other stages.
/// Its properties describe the kernel; with `keepsIr`, they also hold its
/// optimised LLVM IR.
Expected<mlir::Attribute> serializeKernel(mlir::Operation *module,
                                          const TargetInfo &target,
                                          bool keepsIr);

} // namespace rlx

#endif // RLX_LIB_TARGET_SERIALIZE_H
