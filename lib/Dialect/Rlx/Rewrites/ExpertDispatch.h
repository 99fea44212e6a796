//===- ExpertDispatch.h - Experts that groups of ranks share --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_REWRITES_EXPERTDISPATCH_H
#define RLX_LIB_DIALECT_RLX_REWRITES_EXPERTDISPATCH_H

#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Dialect/Sharder.h"

namespace rlx {

/// Puts the experts that end in `blend`, which are sharded already, between a
/// dispatch and a combine, so that they run on the tokens of all groups.
void dispatchExperts(BlendOp blend, Sharder &sharder);

/// Emits an error at the first op that reads one of these weights of experts
/// for the tokens of its own group alone.
void checkDispatched(ArrayRef<mlir::Value> weights);

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_REWRITES_EXPERTDISPATCH_H
