//===- Instrument.h - A kernel as a coroutine of the host -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_INSTRUMENT_H
#define RLX_LIB_EXECUTION_EMULATOR_INSTRUMENT_H

#include "Machine/Kernel.h"

namespace llvm {
class Module;
} // namespace llvm

namespace rlx {

/// Replaces the module's one function with `ptr @start(ptr thread)`, which runs
/// a thread to its first collective op, and `void @resume(ptr)`, which goes on.
/// Notes the function's sites and attributes in `code`.
Error instrument(llvm::Module &module, KernelCode &code);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_INSTRUMENT_H
