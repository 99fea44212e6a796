//===- MistralParams.h - Mistral's params.json ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_MISTRALPARAMS_H
#define RLX_LIB_IMPORT_MISTRALPARAMS_H

#include "Rlx/Import/ModelInput.h"
#include "Rlx/Support/Document.h"

namespace rlx {

/// Whether a JSON file has the keys of a params.json, and not of a config.json.
bool isMistralParams(const Field &root);

/// Also reads the headers of consolidated.safetensors, if that is beside it.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importMistralParams(const ModelInput &input, Document &document,
                    mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_LIB_IMPORT_MISTRALPARAMS_H
