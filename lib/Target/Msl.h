//===- Msl.h - Kernels in the Metal Shading Language ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TARGET_MSL_H
#define RLX_LIB_TARGET_MSL_H

#include "Rlx/Runtime/Bundle.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// Fails for an op that kernels are not expected to have.
Expected<std::string> printMsl(mlir::ModuleOp module,
                               const Bundle::Kernel &kernel);

} // namespace rlx

#endif // RLX_LIB_TARGET_MSL_H
