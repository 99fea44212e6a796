//===- Tool.h - How every tool starts and ends ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_TOOL_H
#define RLX_SUPPORT_TOOL_H

#include "Rlx/Support/LLVM.h"

namespace rlx {

/// Returns the version of RLX, such as "0.1.0".
const char *getVersion();

/// Sets up `--version`, and makes a write to a closed pipe, or past the size
/// limit of files, fail like any other instead of ending the process. Call it
/// before any thread starts.
void startTool();

/// Prints `error`, and any failure to write to standard output. Returns the
/// exit status.
int finishTool(StringRef name, Error error);

} // namespace rlx

#endif // RLX_SUPPORT_TOOL_H
