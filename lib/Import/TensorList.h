//===- TensorList.h - The tensors that a checkpoint has -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TENSORLIST_H
#define RLX_LIB_IMPORT_TENSORLIST_H

#include "Rlx/Support/Document.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace rlx {

class ModuleMap;

struct StoredTensor {
  /// As the checkpoint spells it.
  std::string name;
  /// Empty if only an index lists the tensor.
  std::string dtype;
  SmallVector<int64_t, 3> shape;
};

/// By canonical name.
using TensorList = llvm::StringMap<StoredTensor>;

/// Reads the index and the safetensors headers of a folder; empty if it has
/// neither. No tensor's data is touched.
Expected<TensorList> readTensorList(StringRef folder);

/// A sentence for each way in which the tensors are not those that the params
/// of `module` are stored in. Tensors in `inert` may be extra.
std::vector<std::string> checkTensors(mlir::ModuleOp module,
                                      const TensorList &tensors,
                                      const ModuleMap &inert);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TENSORLIST_H
