//===- RegionComposer.h - The code of several ops in one block ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_REGIONCOMPOSER_H
#define RLX_LIB_KERNELS_BUILDER_REGIONCOMPOSER_H

#include "Kernels/RowOps/RowOp.h"

#include <map>

namespace rlx {

/// How the columns of some ops can be shared among blocks.
struct Tiling {
  /// Any divisor will do too.
  int64_t tiles = 0;
  Folds folds;
  /// Whether one thread can run them all for a single column.
  bool isColumnwise = true;

  /// Only results of `anchors`, which a block makes itself, can be folded.
  static Tiling find(Ops ops, Ops anchors = {}, bool mayFold = false);
};

/// The part of each value that a block computes: a few rows, and one of `tiles`
/// equal runs of columns.
struct OutputPatch {
  int64_t threads;
  int64_t slots;
  std::function<Scalar(Scalar slot)> getRow;
  Scalar tile;
  int64_t tiles = 1;
  Folds folds;
  /// Whether `getRow` may give -1, or a row past the end.
  bool isRagged = false;
  /// The rows of `getRow` for each token.
  int64_t choices = 1;
};

class RegionComposer {
public:
  using Scalars = KernelBuilder::Scalars;
  RegionComposer(KernelFrame &frame, OutputPatch patch)
      : frame(frame), b(frame.b), patch(std::move(patch)) {}
  /// For columnwise ops, which this thread runs for one place.
  RegionComposer(KernelFrame &frame, RowSlice place)
      : frame(frame), b(frame.b), patch{0, 0, {}, place.column}, only(place) {}

  /// Adds an op whose one result `reader` gives.
  void provide(mlir::Operation *op, Reader reader);
  /// Has a value come from shared memory.
  void adopt(mlir::Value value, const Matrix &shared) {
    adopted.try_emplace(value, shared);
  }
  /// Adds these ops, and writes the code that prepares them.
  void add(Ops ops);
  /// Stores the results that leave the launch.
  void storeResults();
  /// Stores a result in shared memory, by slot. No barrier follows.
  Matrix keep(mlir::Value result);

  // For the code of ops.

  Scalars read(mlir::Value value, RowSlice place);
  Scalar readOne(mlir::Value value, RowSlice place, Scalar column) {
    return read(value, place.at(column, 1))[0];
  }
  /// Of the value that two would make if they were concatenated.
  Scalars readSideBySide(mlir::Value first, mlir::Value second, RowSlice place);
  /// Of a weight that is one row.
  Scalars readVector(mlir::Value weight, Scalar column, int64_t length) {
    return frame.get(weight).read(b.integer(0), column, length);
  }

  int64_t countSlots(mlir::Value value) const;
  /// Of some row that exists.
  RowSlice getPlace(mlir::Value value, Scalar slot, Scalar column,
                    int64_t length = 1);
  /// Shares the patch of a value among the threads. A place divides `grain`,
  /// and fills whole bytes, also if it is stored with `bits` for each value.
  void forEachPlace(mlir::Value value, llvm::function_ref<void(RowSlice)> body,
                    int64_t grain = 0, unsigned bits = 32);

  /// Gives the figure of the group that a place lies in.
  using Statistic = std::function<Scalar(RowSlice)>;
  /// Has the block reduce the `terms` of each `group` columns of the value, or
  /// of as many `columns` if that is given.
  Statistic reduce(StringRef name, mlir::Value value, int64_t group,
                   Reduction reduction,
                   llvm::function_ref<Scalars(RowSlice)> terms,
                   int64_t columns = 0);

  KernelFrame &frame;
  KernelBuilder &b;
  const OutputPatch patch;

private:
  Scalar findRow(mlir::Value value, Scalar slot);
  /// Such as "add, norm".
  std::string listOps() const;
  RowOp *findCode(mlir::Value value) const;

  std::optional<RowSlice> only;
  std::vector<std::unique_ptr<RowOp>> codes;
  llvm::DenseMap<mlir::Value, Matrix> adopted;
  /// Within one outermost `read`, so that a value with many users is computed
  /// once.
  llvm::DenseMap<std::tuple<mlir::Value, mlir::Value, mlir::Value, int64_t>,
                 Scalars>
      known;
  unsigned depth = 0;
};

/// The launch of ops that need no anchor: a block takes a tile of one row.
/// `provide` may add what it has of the `anchors`.
Kernel buildRowKernel(const KernelSetting &setting, Ops ops,
                      StringRef family = "rows", Ops anchors = {},
                      llvm::function_ref<void(RegionComposer &)> provide = {});

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_REGIONCOMPOSER_H
