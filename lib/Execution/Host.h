//===- Host.h - The CPU that runs compiled code ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_HOST_H
#define RLX_LIB_EXECUTION_HOST_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/IR/Module.h"

namespace rlx {

/// This CPU; with `RLX_GENERIC_CPU=1`, without its extensions.
Expected<llvm::orc::JITTargetMachineBuilder> findHost();

/// Defines what a back end may call and the system's libraries may lack. Use it
/// after the optimiser, which cannot see those calls.
void addRuntimeFunctions(llvm::Module &module);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_HOST_H
