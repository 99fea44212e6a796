//===- EditedKernels.h - Kernels that were changed by hand ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef TOOLS_RLX_EMULATE_EDITEDKERNELS_H
#define TOOLS_RLX_EMULATE_EDITEDKERNELS_H

#include "Rlx/Conversion/ToKernels.h"

namespace rlx {

/// Those in a file of `--rlx-lower=stop-after=kernels`, or of `keep-ir`.
class EditedKernels {
public:
  static Expected<EditedKernels> read(StringRef path,
                                      mlir::MLIRContext *context);

  /// Puts each in the place of the program's kernel of the same name.
  Error substitute(Program &program);
  /// Fails if one was never used.
  Error checkAllUsed() const;

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  SmallVector<mlir::FunctionOpInterface> kernels;
  llvm::DenseSet<mlir::Operation *> used;
};

} // namespace rlx

#endif // TOOLS_RLX_EMULATE_EDITEDKERNELS_H
