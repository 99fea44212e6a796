//===- GemmFamilies.h - The ways to multiply two matrices -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_GEMM_GEMMFAMILIES_H
#define RLX_LIB_KERNELS_GEMM_GEMMFAMILIES_H

#include "Matrix.h"
#include "Rlx/Dispatch/Choice.h"

namespace rlx {

/// Takes the sum at a row and a column, both within the result.
using Epilogue =
    llvm::function_ref<void(Scalar row, Scalar column, Scalar sum)>;

/// Sums that lie in shared memory: a few rows, and all columns of the block.
struct AccumulatorRows {
  int64_t slots;
  /// The row of the result, which may be past its end.
  std::function<Scalar(Scalar slot)> getRow;
  std::function<Scalar(Scalar slot, Scalar column)> read;
};

/// What every family computes. A block sums the part of k that its third index
/// names, of `splits` equal ones.
struct Gemm {
  int64_t m, k, n;
  Matrix input, weight;
  bool isWeightByColumns;
  int64_t splits;
  Epilogue finish;
  /// If set, the matrix unit calls this instead, in all threads of the block.
  llvm::function_ref<void(const AccumulatorRows &)> finishWindow;
  /// How often a block of a GEMV with an n x k weight goes on to further
  /// columns.
  int64_t passes = 1;
};

/// The first two dimensions of the grid, and the threads of a block.
struct Geometry {
  int64_t blocksX, blocksY, threads;
};

/// The values of k that a split of a GEMV must be a multiple of.
int64_t getGemvGrain(const MatrixLayout &weight, bool isWeightByColumns,
                     const TargetInfo &target);
/// The columns of the result that a block of a GEMV computes.
int64_t getGemvWidth(const MatrixLayout &weight, bool isWeightByColumns,
                     GemvChoice choice);

Geometry emitGemv(KernelBuilder &b, Gemm product, GemvChoice choice);
Geometry emitTiled(KernelBuilder &b, const Gemm &product, TiledChoice choice);
/// Of the square of threads in a block.
inline constexpr int64_t naiveSide = 16;
Geometry emitNaive(KernelBuilder &b, const Gemm &product);
/// The matrix unit takes both operands as `element`.
Geometry emitMatrixUnit(KernelBuilder &b, const Gemm &product, MmaChoice choice,
                        Element element);

} // namespace rlx

#endif // RLX_LIB_KERNELS_GEMM_GEMMFAMILIES_H
