//===- Divisibility.h - Among how many ranks weights divide ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_REWRITES_DIVISIBILITY_H
#define RLX_LIB_DIALECT_RLX_REWRITES_DIVISIBILITY_H

#include "Rlx/Dialect/Rewrites.h"
#include "Rlx/Dialect/RlxAttributes.h"

namespace rlx {

/// The ranks that divide one matrix of a weight.
int64_t countDividingRanks(SplitAttr split, Parallelism sizes);

/// The units of `part` on one rank, or 0 if it cannot be divided.
int64_t countLocalUnits(PartAttr part, int64_t ranks);

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_REWRITES_DIVISIBILITY_H
