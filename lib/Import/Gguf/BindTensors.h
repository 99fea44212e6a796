//===- BindTensors.h - The graph against a GGUF's tensors -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GGUF_BINDTENSORS_H
#define RLX_LIB_IMPORT_GGUF_BINDTENSORS_H

#include "GgufModel.h"
#include "Import/Graph/GraphBuilder.h"

namespace rlx {

/// Gives each weight the format and the size of its tensors, and raises a
/// question wherever the graph and the tensors disagree.
void bindGgufTensors(const GgufModel &model, mlir::ModuleOp module,
                     const Checkpoint &checkpoint,
                     llvm::function_ref<bool(StringRef)> isLeftOut,
                     Findings &findings);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GGUF_BINDTENSORS_H
