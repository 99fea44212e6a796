//===- UnexplainedTensors.h - Sites for tensors without a place -----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TENSORS_UNEXPLAINEDTENSORS_H
#define RLX_LIB_IMPORT_TENSORS_UNEXPLAINEDTENSORS_H

#include "Import/Graph/GraphBuilder.h"

namespace rlx {

/// Groups the tensors of these canonical names by the outermost module that the
/// graph does not have. Each group raises a question, and becomes a site if the
/// headers give its shapes.
void addUnexplainedTensors(mlir::ModuleOp module, const Checkpoint &checkpoint,
                           ArrayRef<StringRef> names, Findings &findings);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TENSORS_UNEXPLAINEDTENSORS_H
