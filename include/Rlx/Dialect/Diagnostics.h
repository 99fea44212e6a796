//===- Diagnostics.h - Between errors and diagnostics ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_DIAGNOSTICS_H
#define RLX_DIALECT_DIAGNOSTICS_H

#include "Rlx/Support/Error.h"
#include "mlir/IR/Location.h"

namespace rlx {

/// An error at the file position that `loc` holds, if any.
Error inputError(mlir::Location loc, const Twine &cause);

/// "model.mlir:3:8", without the folder, which differs from one machine to the
/// next. Empty if `loc` holds no file.
std::string spellPlace(mlir::Location loc);

/// Runs `action`, and returns the first error that it emits instead of showing
/// it. One without a place is put in `file`.
Error captureError(mlir::MLIRContext *context, StringRef file,
                   llvm::function_ref<void()> action);

/// Emits `error` at its own place, or else at `fallback`. Succeeds if there is
/// no error.
llvm::LogicalResult report(Error error, mlir::Location fallback);

} // namespace rlx

#endif // RLX_DIALECT_DIAGNOSTICS_H
