//===- GemmAnchor.h - Sibling matrix products, as one anchor --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_GEMM_GEMMANCHOR_H
#define RLX_LIB_KERNELS_GEMM_GEMMANCHOR_H

// The families see one weight, whose rows are those of all siblings: either one
// after the other, or such that each block gets a tile of every one.

#include "Experts.h"
#include "Kernels/Builder/Anchor.h"
#include "Kernels/Gemm/BuiltinFamilies.h"

namespace rlx {

/// The rows of the one weight: `tiles` runs of `width`, with padding at the end
/// of each.
struct Columns {
  int64_t tiles, width;
  Folds folds;
};

class GemmAnchor : public Anchor {
public:
  GemmAnchor(Ops ops, const Choice &choice, const KernelSetting &setting);

  std::optional<Kernel> buildSetUp() override {
    return experts && experts->isSorted()
               ? std::optional(experts->buildSort(setting))
               : std::nullopt;
  }
  std::optional<Kernel> build(Ops before, Ops after) override;
  bool isSplit() const override { return hasPartials; }
  void finish(RegionComposer &composer) override;

  /// Also of an `rlx.expert_linear`.
  static Matmul getMatmul(mlir::Operation *op);

private:
  bool hasAllRows() const { return block.exit == GemmBlock::Exit::AllRows; }
  int64_t countSplits() const;
  std::optional<Columns> cutColumns(const Tiling &tiling, int64_t passes) const;
  /// The columns that the siblings before this one have in a tile.
  int64_t getOffset(size_t sibling, int64_t tiles) const;
  Operand getPartials() const {
    return {ops[0]->getResult(0), ".partials", {{Element::F32}, splits * m, n}};
  }
  std::string describe() const;
  Kernel describeLibraryCall() const;

  /// Applies the routing scale and the addend, and zeroes the rows of other
  /// ranks' experts.
  KernelBuilder::Scalars adjustSums(KernelFrame &frame, mlir::Operation *op,
                                    RowSlice place,
                                    KernelBuilder::Scalars sums) const;
  Matrix getInput(KernelFrame &frame) const;
  /// That of the block's tile.
  Scalar getExpert(KernelFrame &frame) const {
    return experts->getExpert(frame,
                              experts->getRow(frame, frame.b.integer(0)));
  }
  /// The one weight, from a matrix for each sibling.
  Matrix stack(ArrayRef<Matrix> weights, const Columns &columns) const;
  Matrix getWeight(KernelFrame &frame, const Columns &columns) const;
  /// See `GemmTiles::getWeightRun`.
  int64_t getWeightRun(const Columns &columns) const;

  /// Writes one attempt at the main kernel.
  class Writer;
  Kernel write(Ops before, Ops after, Columns columns, int64_t passes,
               bool isColumnwise) const;

  SmallVector<mlir::Operation *> ops;
  const KernelSetting &setting;
  Choice choice;
  /// The same, with a name replaced by the settings that it stands for.
  Choice settings;
  const GemmFamily &family;
  /// Of the first sibling.
  Matmul matmul;
  Workload workload;
  /// With experts, m is the rows of one.
  int64_t m, k, n;
  GemmBlock block;
  std::optional<ExpertRows> experts;
  int64_t splits = 1;
  bool hasPartials = false;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_GEMM_GEMMANCHOR_H
