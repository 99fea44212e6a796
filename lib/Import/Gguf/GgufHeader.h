//===- GgufHeader.h - The header of one GGUF file -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GGUF_GGUFHEADER_H
#define RLX_LIB_IMPORT_GGUF_GGUFHEADER_H

#include "Rlx/Import/TensorList.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Support/NumberFormat.h"
#include "llvm/ADT/DenseMap.h"

namespace rlx {

inline constexpr StringRef ggufMagic = "GGUF";

/// Its shape has the outermost dimension first, unlike the file. A type that is
/// unknown has the dtype "type N", and a size only if another tensor follows.
struct GgufTensor : StoredTensor {
  /// Unset if no weight can have the type.
  std::optional<NumberFormat> format;
};

struct GgufHeader {
  /// Long strings are cut short, and an array that cannot be a number for each
  /// layer is a string that describes it.
  std::unique_ptr<Document> metadata;
  std::vector<GgufTensor> tensors;
};

/// Reads the headers of one model's files, which share the limits.
class GgufReader {
public:
  GgufReader();

  /// `bytes` may end anywhere after the header.
  Expected<GgufHeader> read(StringRef path, StringRef bytes);

private:
  class Parser;
  struct Type {
    std::string name;
    std::optional<NumberFormat> format;
    int64_t blockValues, blockBytes;
  };

  llvm::DenseMap<uint64_t, Type> types;
  uint64_t bytesLeft = limits::ggufHeaderBytes;
  uint64_t keysLeft = limits::ggufKeys;
  uint64_t tensorsLeft = limits::ggufTensors;
  /// Of all arrays. An item takes far more memory than it does in the file.
  uint64_t itemsLeft = 1 << 20;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_GGUF_GGUFHEADER_H
