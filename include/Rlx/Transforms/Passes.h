//===- Passes.h - The passes of RLX ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TRANSFORMS_PASSES_H
#define RLX_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace rlx {

#define GEN_PASS_DECL
#include "Rlx/Transforms/Passes.h.inc"

/// Adds the dialects to `registry` and the passes to MLIR's global registry.
/// Calling it again is harmless.
void registerRlx(mlir::DialectRegistry &registry);

/// Fails if a pass has written a report to `path` in this process.
llvm::Error checkHoldsNoReport(llvm::StringRef path);

} // namespace rlx

#endif // RLX_TRANSFORMS_PASSES_H
