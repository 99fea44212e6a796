//===- PagedCache.h - Where a row's sequence keeps its tokens -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_ATTENTION_PAGEDCACHE_H
#define RLX_LIB_KERNELS_ATTENTION_PAGEDCACHE_H

#include "Kernels/Builder/KernelFrame.h"

namespace rlx {

/// The rows of a step are equal runs, one for each sequence.
class PagedBatch {
public:
  PagedBatch(KernelFrame &frame, mlir::Value batch)
      : frame(frame), parts(getOperands(batch, frame.extents)) {}

  int64_t countQueries() const {
    const Step &step = frame.extents.getStep();
    return step.rows / step.sequences;
  }
  Scalar getPosition(Scalar row) const;
  /// Of the row's sequence, once this step is done.
  Scalar getLength(Scalar row) const;
  /// The row of a cache that holds this position of the row's sequence.
  Scalar findToken(Scalar row, Scalar position) const;

private:
  KernelFrame &frame;
  SmallVector<Operand, 2> parts;
};

SmallVector<Operand, 2> getBatchOperands(mlir::Value batch, const Step &step);
/// Keys, and then values.
SmallVector<Operand, 2> getCacheOperands(mlir::Value cache, const Step &step);

} // namespace rlx

#endif // RLX_LIB_KERNELS_ATTENTION_PAGEDCACHE_H
