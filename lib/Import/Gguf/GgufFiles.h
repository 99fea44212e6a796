//===- GgufFiles.h - The files of a GGUF model ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GGUF_GGUFFILES_H
#define RLX_LIB_IMPORT_GGUF_GGUFFILES_H

#include "GgufHeader.h"
#include "llvm/Support/MemoryBuffer.h"

namespace rlx {

/// One file of each GGUF model in a folder, sorted. A vision projector or an
/// importance matrix counts only if the folder has nothing else.
std::vector<std::string> listGgufModels(StringRef folder);

/// The file's name without its extension, or its number within a split model.
StringRef nameGgufModel(StringRef path);

/// Maps as much of a file as its header may take.
Expected<std::unique_ptr<llvm::MemoryBuffer>> mapGgufHeader(StringRef path);

/// The metadata and all tensors of the model of which `file` is one file.
Expected<GgufHeader> readGgufModel(llvm::MemoryBufferRef file);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GGUF_GGUFFILES_H
