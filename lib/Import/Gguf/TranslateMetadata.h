//===- TranslateMetadata.h - GGUF metadata as a config --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GGUF_TRANSLATEMETADATA_H
#define RLX_LIB_IMPORT_GGUF_TRANSLATEMETADATA_H

#include "GgufModel.h"
#include "Import/Translation.h"

namespace rlx {

/// A key that is not understood keeps its name in the config, where nobody
/// reads it. Faults go to the model's document.
Translation translateMetadata(const GgufModel &model);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GGUF_TRANSLATEMETADATA_H
