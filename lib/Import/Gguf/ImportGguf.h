//===- ImportGguf.h - From a GGUF header to a module ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GGUF_IMPORTGGUF_H
#define RLX_LIB_IMPORT_GGUF_IMPORTGGUF_H

#include "Rlx/Import/ModelInput.h"

namespace rlx {

/// Reads the header of `input`, and of the other files of a split model.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importGguf(const ModelInput &input, mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GGUF_IMPORTGGUF_H
