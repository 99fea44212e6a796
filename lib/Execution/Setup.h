//===- Setup.h - Getting a model ready to run -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_SETUP_H
#define RLX_LIB_EXECUTION_SETUP_H

#include "Rlx/Import/ModelInput.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

/// Loads `input` with every dialect and pass that running it needs.
Expected<StandaloneModel> loadForExecution(const ModelInput &input);

/// Makes every 16-bit activation, cache and state an f32.
void widenActivations(mlir::func::FuncOp function);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_SETUP_H
