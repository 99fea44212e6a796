//===- GatheredAttention.h - Attention of one token to a list of keys -----===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_LATENT_GATHEREDATTENTION_H
#define RLX_LIB_KERNELS_LATENT_GATHEREDATTENTION_H

#include "GatheredShape.h"
#include "Kernels/Attention/Attention.h"

namespace rlx {

/// What tells one op from another. Each token has its own list of keys for each
/// of some groups of heads.
class GatheredAttention {
public:
  virtual ~GatheredAttention() = default;

  virtual Scalar readQuery(KernelFrame &frame, Scalar row, Scalar head,
                           Scalar column) const = 0;
  /// The length of the row's lists.
  virtual Scalar countKeys(KernelFrame &frame, Scalar row) const = 0;
  /// Whether an entry of a list is a key that the row attends to.
  virtual Scalar isSeen(KernelFrame &frame, Scalar row, Scalar group,
                        Scalar index) const = 0;
  /// A row for each entry of a list. One that is not seen is some other key,
  /// since a cache may hold NaNs.
  virtual Matrix getKeys(KernelFrame &frame, Scalar row,
                         Scalar group) const = 0;
  virtual Matrix getValues(KernelFrame &frame, Scalar row, Scalar group) const {
    return getKeys(frame, row, group);
  }

  /// The launch that attends, and the one that merges its splits if it has any.
  void addKernels(const Choice &choice, const KernelSetting &setting,
                  std::vector<Kernel> &kernels) const;

  mlir::Operation *op = nullptr;
  Workload workload{};
  Operand result;
  int64_t heads = 0, groups = 1;
  /// The longest list that the step can have.
  int64_t mostKeys = 0;
  double scale = 1;
  mlir::Value sinks;
};

/// The keys of a cache as a matrix of their own: `count` columns from `first`,
/// in the rows that `findRow` gives.
Matrix gatherColumns(KernelBuilder &b, const Matrix &source, Scalar first,
                     int64_t count, int64_t rows,
                     std::function<Scalar(Scalar)> findRow);

/// A warp takes one head of one token.
AttentionLaunch emitGatheredScalar(KernelFrame &frame,
                                   const GatheredAttention &a);
/// A block takes some heads of one token, and one of `splits` parts of their
/// keys. With several, it writes row `row * splits + split` of `partials`.
AttentionLaunch emitGatheredMma(KernelFrame &frame, const GatheredAttention &a,
                                const GatheredShape &shape, int64_t splits,
                                const std::optional<PartialSoftmax> &partials);

} // namespace rlx

#endif // RLX_LIB_KERNELS_LATENT_GATHEREDATTENTION_H
