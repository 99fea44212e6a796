//===- Moments.h - The mean and variance of groups of columns -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_ROWOPS_MOMENTS_H
#define RLX_LIB_KERNELS_ROWOPS_MOMENTS_H

#include "Kernels/Builder/RegionComposer.h"

namespace rlx {

/// For an op with one result, which is as wide as what it measures.
class Moments {
public:
  using Scalars = KernelBuilder::Scalars;
  using Source = std::function<Scalars(RegionComposer &, RowSlice)>;

  /// Each of `ranks` ranks has `group` columns of each group. Unless
  /// `isCentred`, the mean counts as 0.
  Moments(mlir::Value result, int64_t group, int64_t ranks, bool isCentred,
          Source read)
      : result(result), group(group), ranks(ranks), isCentred(isCentred),
        read(std::move(read)) {}

  /// With several ranks, each sum takes a kernel and an all-reduce.
  std::vector<Kernel> buildSetUp(const KernelSetting &setting);
  void prepare(RegionComposer &c);

  /// The place must lie within one group.
  Scalars readCentred(RegionComposer &c, RowSlice place) const;
  Scalar getVariance(RowSlice place) const {
    return squares(place) / (group * ranks);
  }

private:
  enum class Power : uint8_t { First, Second };
  /// Over this rank's columns.
  RegionComposer::Statistic reduce(RegionComposer &c, Power power) const;
  /// Over those of all ranks.
  RegionComposer::Statistic findTotal(RegionComposer &c, Power power) const;
  Operand getSums(Power power, bool isTotal, const Extents &extents) const;
  Kernel buildShare(Power power, const KernelSetting &setting);

  mlir::Value result;
  int64_t group, ranks;
  bool isCentred;
  Source read;
  RegionComposer::Statistic sum, squares;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_ROWOPS_MOMENTS_H
