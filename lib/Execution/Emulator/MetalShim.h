//===- MetalShim.h - Printed MSL, compiled as C++ -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_METALSHIM_H
#define RLX_LIB_EXECUTION_EMULATOR_METALSHIM_H

#include "Rlx/Conversion/ToKernels.h"

namespace rlx {

/// LLVM IR, as text, of one function that takes the kernel's buffers.
Expected<std::string> compileWithShim(const Program &program, size_t kernel);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_METALSHIM_H
