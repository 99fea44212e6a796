//===- WgmmaShape.h - The sizes of a variant of matmul_wgmma --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_HOPPER_WGMMASHAPE_H
#define RLX_LIB_KERNELS_HOPPER_WGMMASHAPE_H

#include "Rlx/Dispatch/Choice.h"

namespace rlx {

/// What both the rules and the kernel derive from a variant.
struct WgmmaShape {
  WgmmaShape(const Choice &choice, const Workload &workload);

  /// The values along k in a stage: 128 bytes of each token.
  int64_t getDepth() const { return isFp8 ? 128 : 64; }
  int64_t getWeightRowBytes() const { return getDepth() * weightBits / 8; }
  /// Whether the weight is decoded, and goes to `wgmma` in registers.
  bool decodes() const { return !isFp8 && weightBits < 16; }
  int64_t countSharedBytes() const;

  /// The tile of the result, the stages, and the blocks that share the input.
  int64_t tokens, outputs, stages, cluster;
  int64_t weightBits;
  bool isFp8;
  /// Whether the sums of each stage have scales of their own.
  bool scalesSteps;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_HOPPER_WGMMASHAPE_H
