//===- GroupSums.h - The accumulators of a warpgroup ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_HOPPER_GROUPSUMS_H
#define RLX_LIB_KERNELS_HOPPER_GROUPSUMS_H

#include "Rlx/Kernels/KernelBuilder.h"

namespace rlx {

/// Which of the 64 x n sums of a `wgmma` a thread has. They come in fours: two
/// neighbours in its upper row, and the same two in its lower.
struct GroupSums {
  static int64_t getHalf(int64_t index) { return index / 2 % 2; }
  /// Counted through all warpgroups of the block.
  static Scalar getRow(KernelBuilder &b, int64_t half) {
    return b.warp() * 16 + b.lane() / 4 + 8 * half;
  }
  static Scalar getColumn(KernelBuilder &b, int64_t index) {
    return b.lane() % 4 * 2 + (index / 4 * 8 + index % 2);
  }
  static mlir::VectorType getType(KernelBuilder &b, int64_t n) {
    return mlir::VectorType::get(n / 2, b.getF32Type());
  }
};

/// `values` as one vector that `wgmma` can take after its next fence.
inline mlir::Value pinAll(KernelBuilder &b, ArrayRef<Scalar> values) {
  return gpu::PinOp::create(b, b.makeVector(values));
}

/// The values of a product that has been waited for.
inline KernelBuilder::Scalars takeSums(KernelBuilder &b, mlir::Value sums) {
  return b.getElements(gpu::PinOp::create(b, sums));
}

} // namespace rlx

#endif // RLX_LIB_KERNELS_HOPPER_GROUPSUMS_H
