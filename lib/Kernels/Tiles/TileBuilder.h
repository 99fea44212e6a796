//===- TileBuilder.h - Writing the code of one warp -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_TILES_TILEBUILDER_H
#define RLX_LIB_KERNELS_TILES_TILEBUILDER_H

#include "Rlx/Kernels/KernelBuilder.h"
#include "Rlx/Support/NumberFormat.h"

namespace rlx {

/// Shared tiles of one type, which lie one after the other.
struct TileRing {
  static TileRing
  reserve(KernelBuilder &b, StringRef name, int64_t rows, int64_t columns,
          mlir::Type element, int64_t stages = 1,
          KernelBuilder::Here here = KernelBuilder::Here::current());

  /// The tile whose turn it is.
  mlir::Value getStage(KernelBuilder &b, Scalar turn) const;

  mlir::Value address;
  gpu::SharedTileType type;
  int64_t stages;
};

/// The swizzle that the target's loads of operands expect.
int64_t getSwizzle(const TargetInfo &target, int64_t rowBytes);

/// Takes the row, the column, and an element of each input.
using TileFormula =
    llvm::function_ref<Scalar(Scalar row, Scalar column, ArrayRef<Scalar>)>;

/// A result of the type of the first input.
mlir::Value mapTiles(KernelBuilder &b, mlir::ValueRange inputs,
                     TileFormula formula);
mlir::Value reduceRows(KernelBuilder &b, Reduction reduction, mlir::Value tile);

/// Of an operand of the matrix unit, which may be FP8.
mlir::Type getUnitType(KernelBuilder &b, Element element);
gpu::FragmentType getOperandType(KernelBuilder &b, Element element);
/// An accumulator fragment, from and to the values that a lane has of it.
mlir::Value packSums(KernelBuilder &b, ArrayRef<Scalar> sums);
KernelBuilder::Scalars unpackSums(KernelBuilder &b, mlir::Value fragment);

} // namespace rlx

#endif // RLX_LIB_KERNELS_TILES_TILEBUILDER_H
