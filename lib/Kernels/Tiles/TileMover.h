//===- TileMover.h - Between fragments and a lane's values ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_TILES_TILEMOVER_H
#define RLX_LIB_KERNELS_TILES_TILEMOVER_H

#include "LaneLayout.h"

namespace rlx {

/// A tile is its fragments, row by row. Its values are the words of each in
/// turn. Only opaque fragments go through shared memory.
class TileMover {
public:
  using Values = KernelBuilder::Values;
  using Scalars = KernelBuilder::Scalars;

  TileMover(KernelBuilder &b, int64_t threads)
      : b(b), layout(b.target), warps(threads / b.target.warpSize) {}

  /// A value's place in the tile, and the index of its row among a lane's.
  struct Place {
    Scalar row, column;
    int64_t slot;
  };
  Place locate(gpu::RegisterTileType tile, int64_t index);
  int64_t getSlot(gpu::RegisterTileType tile, int64_t index) const;
  Scalar getRow(int64_t slot);

  Scalars unpack(gpu::RegisterTileType tile, mlir::ValueRange fragments);
  Values pack(ArrayRef<Scalar> values);
  Values packAsInput(gpu::RegisterTileType input, ArrayRef<Scalar> values);
  Values scale(gpu::RegisterTileType tile, mlir::ValueRange fragments,
               mlir::ValueRange factors);
  void store(gpu::RegisterTileType tile, mlir::ValueRange fragments,
             mlir::Value address, int64_t rowBytes);
  /// What a `pack` of an opaque accumulator stands for.
  mlir::Value reload(gpu::PackOp pack);

  KernelBuilder &b;
  const LaneLayout layout;

private:
  /// Has `write` fill this warp's part of a new buffer, and waits for it.
  mlir::Value exchange(StringRef name, int64_t bytes,
                       llvm::function_ref<void(mlir::Value)> write);
  void storeValues(gpu::RegisterTileType tile, ArrayRef<Scalar> values,
                   mlir::Value address, int64_t rowBytes);

  int64_t warps;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_TILES_TILEMOVER_H
