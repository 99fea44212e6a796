//===- GraphDump.h - Reading graph dumps ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GRAPHDUMP_H
#define RLX_LIB_IMPORT_GRAPHDUMP_H

#include "Rlx/Import/ModelInput.h"

namespace rlx {

/// Goes by the start of the file alone.
bool isGraphDump(StringRef bytes);

/// One `rlx.graph` for each graph of the stream.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importGraphDump(const ModelInput &input, mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GRAPHDUMP_H
