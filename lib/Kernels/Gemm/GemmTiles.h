//===- GemmTiles.h - The tiles of a persistent GEMM -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_GEMM_GEMMTILES_H
#define RLX_LIB_KERNELS_GEMM_GEMMTILES_H

#include "Rlx/Kernels/GemmFamily.h"

namespace rlx {

/// What a family whose blocks go from tile to tile asks of the product. The
/// answers are for the tile in `KernelBuilder::tileIndices`. Each `map` adds a
/// tensor map to the kernel, with boxes of so many rows and bytes.
class GemmTiles {
public:
  virtual ~GemmTiles() = default;

  /// The tiles of rows, used or not.
  virtual int64_t countTilesDown() const = 0;
  /// Whether the step has any rows in the tile.
  virtual Scalar isUsed() = 0;
  virtual Matrix getWeight() = 0;
  /// From each multiple of this, so many rows of the weight are also adjacent
  /// in memory, and start at a multiple of it there.
  virtual int64_t getWeightRun() const = 0;
  /// The only buffer of what `find` gives is a tensor map.
  virtual Matrix mapWeight(int64_t rows, int64_t bytes) = 0;
  /// Whether the rows of the input lie apart, and so cannot be mapped.
  virtual bool isGathered() const = 0;
  virtual mlir::Value mapInput(int64_t rows, int64_t bytes) = 0;
  /// The 16-bit type of the result, if that is just the sums and can be mapped.
  virtual std::optional<Element> findPlainResult() const = 0;
  virtual mlir::Value mapResult(int64_t rows, int64_t bytes) = 0;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_GEMM_GEMMTILES_H
