//===- Experts.h - Bringing the rows of each expert together --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_GEMM_EXPERTS_H
#define RLX_LIB_KERNELS_GEMM_EXPERTS_H

#include "Kernels/Builder/KernelFrame.h"
#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

/// Which expert and rows a block has, by its second index. A row here is one
/// choice of one token.
class ExpertRows {
public:
  /// A block takes `tileRows` rows; if that is one, they need no sorting.
  ExpertRows(ExpertLinearOp op, int64_t tileRows, const Extents &extents);

  bool isSorted() const { return tileRows > 1; }
  int64_t countTiles() const {
    return isSorted() ? rows / tileRows + experts : rows;
  }
  /// The launch that sorts them.
  Kernel buildSort(const KernelSetting &setting) const;

  /// -1 for a slot that is empty, as only the last ones of an expert are.
  Scalar getRow(KernelFrame &frame, Scalar slot) const;
  /// Among those of this rank, and perhaps outside them.
  Scalar getId(KernelFrame &frame, Scalar row) const;
  /// The nearest that is inside.
  Scalar getExpert(KernelFrame &frame, Scalar row) const {
    return min(max(getId(frame, row), 0), experts - 1);
  }

private:
  Operand getTable() const {
    return {op.getResult(), ".rows", {{Element::I32}, countTiles(), tileRows}};
  }

  mutable ExpertLinearOp op;
  int64_t rows, experts, tileRows;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_GEMM_EXPERTS_H
