//===- GroupedProduct.h - A GEMM for each of some groups ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_LATENT_GROUPEDPRODUCT_H
#define RLX_LIB_KERNELS_LATENT_GROUPEDPRODUCT_H

#include "Kernels/Builder/KernelFrame.h"

namespace rlx {

/// It runs on the family that is the default for one group's shape.
struct GroupedProduct {
  int64_t groups, m, k, n;
  /// Whether a group's weight is k x n, and not n x k.
  bool isWeightByColumns;
  /// Of the input, once it is decoded.
  NumberFormat format;
  /// If set, the step uses only as many rows as this value has.
  mlir::Value like;
  llvm::function_ref<Matrix(Scalar group)> getInput, getWeight;
  /// Takes adjacent sums, as many as divide `runLength`.
  llvm::function_ref<void(Scalar group, Scalar row, Scalar column,
                          ArrayRef<Scalar> sums)>
      store;
  int64_t runLength;

  Kernel emit(KernelFrame &frame, StringRef family) const;
};

/// Multiplies each group of columns of `input` by its own rows of `weight`.
/// They start at `first`, and those of the next group `stride` further on.
Kernel buildGroupedProduct(mlir::Operation *op, const KernelSetting &setting,
                           StringRef family, const Operand &input,
                           mlir::Value weight, const Operand &result,
                           int64_t groups, int64_t first, int64_t stride,
                           bool isWeightByColumns = false);

} // namespace rlx

#endif // RLX_LIB_KERNELS_LATENT_GROUPEDPRODUCT_H
