//===- WgmmaGemm.h - The persistent GEMM of sm_90 -------------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// The weight is always the first operand of `wgmma`, so that it can come from
// registers once it is decoded, and the tokens are the second, whose size is
// free. So one kernel serves 16 tokens and thousands, and it has the sums
// transposed. Each consumer warpgroup takes 64 outputs.
//
//===----------------------------------------------------------------------===//

#ifndef RLX_LIB_KERNELS_HOPPER_WGMMAGEMM_H
#define RLX_LIB_KERNELS_HOPPER_WGMMAGEMM_H

#include "GroupSums.h"
#include "Kernels/Gemm/GemmTiles.h"
#include "Pipeline.h"
#include "WgmmaShape.h"

namespace rlx {

class WgmmaKernel {
public:
  WgmmaKernel(KernelBuilder &b, const Gemm &product, WgmmaShape shape);
  Geometry emit();

private:
  using Values = KernelBuilder::Values;
  using Scalars = KernelBuilder::Scalars;

  int64_t countGroups() const { return shape.outputs / warpgroupRows; }
  /// Whether threads, and not only TMA, fill a stage.
  bool hasHelpers() const { return tiles.isGathered() || hasTokenScales(); }
  bool hasTokenScales() const {
    return shape.isFp8 && product.input.hasGroups();
  }
  /// Whether the scales of a decoded weight are in its values.
  static bool decodesScales(const Matrix &weight) {
    return weight.hasGroups() || weight.format.zeroPoint == ZeroPoint::Offset;
  }
  int64_t countArrivals() const;
  Scalar getFirstToken() { return b.block(1) * shape.tokens; }
  /// A row of the weight in the tile, or else the last one.
  Scalar getOutput(Scalar row) {
    return min(b.block(0) * shape.outputs + row, product.n - 1);
  }
  Scalar getToken(Scalar row) {
    return min(getFirstToken() + row, product.m - 1);
  }
  Scalar getColumn(Scalar step) {
    return (b.block(2) * steps + step) * shape.getDepth();
  }
  /// Runs `body` for each tile of the block that has rows, with its first turn.
  void forEachTile(llvm::function_ref<void(Scalar firstTurn)> body);

  // WgmmaProducer.cpp
  /// Runs `body` for each step of a tile, once its stage is empty.
  void fillStages(Scalar firstTurn,
                  llvm::function_ref<void(Scalar turn, Scalar column)> body);
  void loadWeights();
  void loadInputs();
  void helpWithInputs();
  void produce();

  // WgmmaGemm.cpp
  /// Starts the products of one stage. `weights` are its fragments, if decoded.
  mlir::Value startProducts(Scalar turn, mlir::Value sums,
                            mlir::ValueRange weights = {});
  void awaitStage(Scalar turn);
  Scalars multiplyInPlace(Scalar firstTurn);
  Scalars multiplyScaled(Scalar firstTurn, const Matrix &weight);
  Scalars multiplyDecoded(Scalar firstTurn, const Matrix &weight);
  void consume();

  // WgmmaEpilogue.cpp
  /// Applies the scales that are the same all along k.
  void applyRowScales(Scalars &sums, const Matrix &weight);
  void storeByTma(ArrayRef<Scalar> sums, Element element);
  void finishInWindows(ArrayRef<Scalar> sums);

  KernelBuilder &b;
  const Gemm &product;
  GemmTiles &tiles;
  WgmmaShape shape;
  int64_t steps, across, cluster, blocks;
  StageRing inputs, weights;
  Pipeline pipeline;
  /// The scale of each token in each stage; null without `hasTokenScales`.
  mlir::Value tokenScales;
};

/// The threads of the producer that gather tokens and fetch their scales.
inline constexpr int64_t wgmmaHelpers = 64;

} // namespace rlx

#endif // RLX_LIB_KERNELS_HOPPER_WGMMAGEMM_H
