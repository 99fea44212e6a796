//===- StepNames.h - The step, as declared costs name it ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_OPS_STEPNAMES_H
#define RLX_LIB_DIALECT_RLX_OPS_STEPNAMES_H

#include "Rlx/Support/LLVM.h"

namespace rlx {

/// What a formula of `rlx.declared` can use beside its constants.
inline constexpr StringRef stepNames[] = {"rows",  "sequences", "context",
                                          "pairs", "keys",      "prefill"};

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_OPS_STEPNAMES_H
