//===- CheckTensors.h - The graph, held against the tensors ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TENSORS_CHECKTENSORS_H
#define RLX_LIB_IMPORT_TENSORS_CHECKTENSORS_H

#include "Import/Graph/GraphBuilder.h"

namespace rlx {

/// Gives each param the size of the tensors that store it, and raises a
/// question for each way in which they differ from it. What no param is stored
/// in becomes an `rlx.unexplained`, unless it `isLeftOut`.
void checkTensors(mlir::ModuleOp module, const Checkpoint &checkpoint,
                  llvm::function_ref<bool(StringRef)> isLeftOut,
                  Findings &findings);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TENSORS_CHECKTENSORS_H
