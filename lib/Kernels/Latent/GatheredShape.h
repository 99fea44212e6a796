//===- GatheredShape.h - The sizes of a variant of latent_mma -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_LATENT_GATHEREDSHAPE_H
#define RLX_LIB_KERNELS_LATENT_GATHEREDSHAPE_H

#include "Rlx/Dispatch/Choice.h"

namespace rlx {

/// What both the rules and the kernel derive from a variant.
struct GatheredShape {
  GatheredShape(const Choice &choice, const Workload &workload,
                const TargetInfo &target);

  static constexpr int64_t warps = 4;
  /// The heads of a block, and the keys of one turn of its loop.
  int64_t heads, keys;
  /// The tiles of keys that it has in shared memory.
  int64_t stages = 1;
  /// A tile lies in shared memory as panels of this many columns.
  int64_t panel;
  /// The columns of the values that lie in one tile of registers.
  int64_t valueRun;
  int64_t sharedBytes;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_LATENT_GATHEREDSHAPE_H
