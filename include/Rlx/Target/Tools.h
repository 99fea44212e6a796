//===- Tools.h - Running the programs of LLVM -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TARGET_TOOLS_H
#define RLX_TARGET_TOOLS_H

#include "Rlx/Support/LLVM.h"

#include <string>

namespace rlx {

/// Runs a program such as `ld.lld` on a file that holds `input`, and returns
/// what it writes. It is looked for beside RLX and LLVM, and then on the PATH.
/// An argument `{}` stands for the folder of that file, which also holds
/// `companions`.
Expected<std::string>
runTool(StringRef name, ArrayRef<StringRef> arguments, StringRef input,
        ArrayRef<std::pair<StringRef, StringRef>> companions = {});

} // namespace rlx

#endif // RLX_TARGET_TOOLS_H
