//===- CheckTensors.h - The graph against the checkpoint ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CHECKTENSORS_H
#define RLX_LIB_IMPORT_CHECKTENSORS_H

#include "ModuleMap.h"
#include "Rlx/Import/TensorList.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// A sentence for each way in which the tensors are not those that the params
/// of `module` are stored in. Tensors in `inert` may be extra.
std::vector<std::string> checkTensors(mlir::ModuleOp module,
                                      const TensorList &tensors,
                                      const ModuleMap &inert);

} // namespace rlx

#endif // RLX_LIB_IMPORT_CHECKTENSORS_H
