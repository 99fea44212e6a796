//===- TensorList.h - The tensors that a checkpoint has -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_IMPORT_TENSORLIST_H
#define RLX_IMPORT_TENSORLIST_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"

namespace rlx {

struct StoredTensor {
  /// As the checkpoint spells it.
  std::string name;
  /// The file that holds the tensor, or that should hold it.
  std::string path;
  /// Empty if only an index lists the tensor.
  std::string dtype;
  SmallVector<int64_t, 3> shape;
  /// Where the header says that its bytes begin and end in the file.
  SmallVector<int64_t, 2> offsets;
  /// Set if the width of the dtype does not give the size, as in a GGUF file.
  std::optional<int64_t> bytes;
};

/// By canonical name.
using TensorList = llvm::StringMap<StoredTensor>;

/// Reads the index and the safetensors headers of a folder; empty if it has
/// neither. No tensor's data is touched.
Expected<TensorList> readTensorList(StringRef folder);
/// The same for files whose names start with `stem` instead of "model".
Expected<TensorList> readTensorList(StringRef folder, StringRef stem);

} // namespace rlx

#endif // RLX_IMPORT_TENSORLIST_H
