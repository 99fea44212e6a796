//===- Shards.h - One rank's share of a weight ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_SHARDS_H
#define RLX_LIB_EXECUTION_CHECKPOINT_SHARDS_H

#include "Execution/Array.h"
#include "Rlx/Dialect/Rewrites.h"
#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

/// A weight, and the tensors of `getLoweredTypes` that hold it.
struct LoadedWeight {
  WeightType type;
  Arrays arrays;
};

/// The share of `whole` that a rank holds once `param` is sharded. The sizes
/// must work. docs/reference/bundles.md says how ranks are numbered.
Expected<LoadedWeight> takeShard(ParamOp param, LoadedWeight whole,
                                 Parallelism sizes, int64_t rank);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_SHARDS_H
