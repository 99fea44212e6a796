//===- UnmatchedEntries.h - Quantizer entries that name no module ---------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_QUANTIZATION_UNMATCHEDENTRIES_H
#define RLX_LIB_IMPORT_QUANTIZATION_UNMATCHEDENTRIES_H

#include "Import/Graph/GraphBuilder.h"

namespace rlx {

/// Exempts the entries that may well match nothing, such as those of a tower.
/// Called before the graph is built, so that they are never tried.
void exemptInertEntries(Quantization &quantization,
                        const Architecture &architecture,
                        const ModuleMap &leftOut);

/// Raises a question for the entries that match neither a weight of `module`
/// nor a tensor of the checkpoint, and for those that contradict each other.
void askOfUnmatchedEntries(mlir::ModuleOp module, const Checkpoint &checkpoint,
                           Findings &findings);

} // namespace rlx

#endif // RLX_LIB_IMPORT_QUANTIZATION_UNMATCHEDENTRIES_H
