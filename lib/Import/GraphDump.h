//===- GraphDump.h - Reading graph dumps ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GRAPHDUMP_H
#define RLX_LIB_IMPORT_GRAPHDUMP_H

#include "Rlx/Import/ModelInput.h"

namespace rlx {

/// How much of a file shows what kind of model it holds.
inline constexpr int64_t recognizedBytes = 1 << 16;

/// Goes by the first `recognizedBytes` alone.
bool isGraphDump(StringRef bytes);

/// One `rlx.graph` for each graph of the stream.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importGraphDump(const ModelInput &input, mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GRAPHDUMP_H
