//===- Help.h - Help on our passes alone ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef TOOLS_RLX_OPT_HELP_H
#define TOOLS_RLX_OPT_HELP_H

#include "Rlx/Support/LLVM.h"

#include <optional>

namespace rlx {

/// Empty for `--help`, and `PASS` for `--help=PASS`.
std::optional<StringRef> findHelpTopic(ArrayRef<char *> arguments);

/// MLIR's own help buries our passes among a thousand lines of others.
Error printHelp(StringRef topic);

} // namespace rlx

#endif // TOOLS_RLX_OPT_HELP_H
