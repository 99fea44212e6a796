//===- Instrument.h - A kernel as a coroutine of the host -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_INSTRUMENT_H
#define RLX_LIB_EXECUTION_EMULATOR_INSTRUMENT_H

#include "Machine.h"

namespace llvm {
class Module;
} // namespace llvm

namespace rlx {

/// Replaces the module's one function with `ptr @start(ptr thread)`, which runs
/// a thread to its first collective op, and `void @resume(ptr)`, which goes on.
Expected<std::vector<EmulatedSite>> instrument(llvm::Module &module);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_INSTRUMENT_H
