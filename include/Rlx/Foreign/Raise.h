//===- Raise.h - From linalg to the ops of a model ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_FOREIGN_RAISE_H
#define RLX_FOREIGN_RAISE_H

#include "mlir/IR/Operation.h"

namespace rlx {

/// Replaces the linear layers, norms, activations and attention that linalg
/// spells out below `root` with rlx ops. The rlx dialect must be loaded.
void raiseFromLinalg(mlir::Operation *root);

} // namespace rlx

#endif // RLX_FOREIGN_RAISE_H
