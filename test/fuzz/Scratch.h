//===- Scratch.h - The files of one input ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TEST_FUZZ_SCRATCH_H
#define RLX_TEST_FUZZ_SCRATCH_H

#include "Rlx/Support/LLVM.h"

#include <string>

namespace rlx::fuzz {

/// Removes a file, with its form feed, from the front of `input`.
StringRef takeFile(StringRef &input);

/// One for the process, and removed at its exit.
StringRef getScratchFolder();

/// Writes a file there, and returns its path. Without `contents` it removes the
/// file, and returns nothing.
std::string save(StringRef name, StringRef contents);

} // namespace rlx::fuzz

#endif // RLX_TEST_FUZZ_SCRATCH_H
