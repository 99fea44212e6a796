//===- Rewrites.h - Plain rewrites of a model -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_REWRITES_H
#define RLX_DIALECT_REWRITES_H

#include "Rlx/Support/NumberFormat.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rlx {

/// Stores every key-value cache of `function` in `format`.
void setCacheFormat(mlir::FunctionOpInterface function, NumberFormat format);

} // namespace rlx

#endif // RLX_DIALECT_REWRITES_H
