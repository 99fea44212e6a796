//===- BlockTiles.h - Tiles of one type in one block ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_TILES_BLOCKTILES_H
#define RLX_LIB_KERNELS_TILES_BLOCKTILES_H

#include "Rlx/Kernels/Matrix.h"
#include "TileBuilder.h"

namespace rlx {

/// Short names for what a block of `threads` does with tiles of one 16-bit
/// type.
class BlockTiles {
public:
  BlockTiles(KernelBuilder &b, Element element, int64_t threads);

  TileRing reserve(StringRef name, int64_t rows, int64_t columns,
                   int64_t stages = 1,
                   KernelBuilder::Here here = KernelBuilder::Here::current()) {
    return TileRing::reserve(b, name, rows, columns, type, stages, here);
  }
  /// In shared memory, for sums. Its rows are padded, so that those of a
  /// fragment fall in different banks.
  Matrix
  reserveWindow(StringRef name, int64_t rows, int64_t columns,
                KernelBuilder::Here here = KernelBuilder::Here::current()) {
    return Matrix::reserve(b, name, {{Element::F32}, rows, columns + 8}, here);
  }

  // For all threads. A copy has landed after `commit` and `wait`.

  /// Starts to bring 16 bytes of `as` to shared memory.
  void copy(mlir::Value target, const Matrix &source, Scalar row, Scalar column,
            Element as);
  /// Starts to fill a tile, whose rows `findRow` finds in `source`.
  void stage(mlir::Value tile, const Matrix &source, Scalar firstColumn,
             llvm::function_ref<Scalar(Scalar)> findRow);
  mlir::Value locate(mlir::Value tile, Scalar row, Scalar column);
  void commit();
  void wait();
  /// Waits for the tiles of one of a loop's turns. With several stages, the
  /// turn before has fetched them, and this one fetches the next.
  void awaitTurn(Scalar turn, Scalar turns, int64_t stages,
                 llvm::function_ref<void(Scalar turn)> fetch);

  // For each warp.

  mlir::Value getZeros(int64_t rows, int64_t columns);
  mlir::Value fillRows(int64_t rows, double number);
  mlir::Value loadInput(mlir::Value tile, int64_t rows, int64_t columns,
                        Scalar row, Scalar column);
  mlir::Value toInput(mlir::Value sums);
  /// Adds the product with the window of a shared tile that starts at `row` and
  /// `column`. That is n x k, or with `isTransposed` k x n.
  mlir::Value multiply(mlir::Value input, mlir::Value tile, Scalar row,
                       Scalar column, mlir::Value sums,
                       bool isTransposed = false);
  void store(mlir::Value sums, const Matrix &window, Scalar row, Scalar column);

  const Element element;
  const int64_t threads, side;

private:
  KernelBuilder &b;
  mlir::Type type;
};

/// The running maximum and sum of each row's softmax, as values of rows.
struct RowSoftmax {
  /// Takes in more scores, and returns their weights. Whatever was summed with
  /// the earlier weights must be scaled by `kept`.
  mlir::Value weigh(KernelBuilder &b, mlir::Value scores);

  mlir::Value top, total, kept{};
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_TILES_BLOCKTILES_H
