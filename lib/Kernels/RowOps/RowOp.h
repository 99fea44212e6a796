//===- RowOp.h - What one op adds to a kernel -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_ROWOPS_ROWOP_H
#define RLX_LIB_KERNELS_ROWOPS_ROWOP_H

#include "Kernels/Builder/KernelFrame.h"
#include "llvm/ADT/MapVector.h"

namespace rlx {

class RegionComposer;

/// A few adjacent values of one row of a value, which one thread handles.
struct RowSlice {
  /// Which of the block's rows it is, and which of the value's.
  Scalar slot, row;
  /// A multiple of `length`, which is a power of two.
  Scalar column;
  int64_t length;

  RowSlice at(Scalar other, int64_t count) const {
    return {slot, row, other, count};
  }
  RowSlice at(Scalar other) const { return at(other, length); }
};

using Reader = std::function<KernelBuilder::Scalars(RowSlice)>;

/// Joins what `read` gives for parts of the place that cross no multiple of
/// `grain`.
KernelBuilder::Scalars
readInPieces(RowSlice place, int64_t grain,
             llvm::function_ref<KernelBuilder::Scalars(RowSlice)> read);

/// An order of columns in which those that an op pairs are neighbours: the two
/// halves of the first `span` of each `period` are interleaved.
struct ColumnPairing {
  int64_t period, span;

  Scalar getColumn(Scalar index) const;
  Scalar getIndex(Scalar column) const;
};
using Folds = llvm::MapVector<mlir::Value, ColumnPairing>;

/// The code of an op that treats each row alone. It computes any place of a
/// result on demand from its operands, so ops compose by calling each other.
class RowOp {
public:
  explicit RowOp(mlir::Operation *op) : op(op) {}
  virtual ~RowOp() = default;
  /// Null for an op that has no such code.
  static std::unique_ptr<RowOp> create(mlir::Operation *op);
  static std::vector<StringRef> getOpNames();

  /// Into how many equal tiles, or any divisor of that, its values can be cut
  /// so that a tile of a result needs only that tile of the operands. 0 if each
  /// column needs only itself.
  virtual int64_t countTiles(bool isFolded) const { return 0; }
  /// The values whose folding would allow more tiles.
  virtual Folds getFolds() const { return {}; }
  /// Those over whose columns `store` goes.
  virtual SmallVector<mlir::Value> getStored() const {
    return op->getResults();
  }

  /// What the threads of the block must first do together.
  virtual void prepare(RegionComposer &) {}
  /// Not yet rounded.
  virtual KernelBuilder::Scalars compute(RegionComposer &, mlir::OpResult,
                                         RowSlice) {
    llvm_unreachable("the op's results cannot be read");
  }
  /// Writes a result to global memory, or by its slots to shared memory.
  virtual void store(RegionComposer &c, mlir::OpResult result,
                     const Matrix *shared);

  mlir::Operation *op;
};

/// The base of the code of `Op`.
template <typename OpType>
struct RowOpOf : RowOp {
  using Op = OpType;
  explicit RowOpOf(Op op) : RowOp(op), op(op) {}
  mutable Op op;
};

/// How to make the code of each kind of op.
struct RowOpKind {
  StringRef name;
  std::unique_ptr<RowOp> (*create)(mlir::Operation *);
};
template <typename... Codes>
ArrayRef<RowOpKind> listRowOps() {
  static constexpr RowOpKind kinds[] = {
      {Codes::Op::getOperationName(),
       [](mlir::Operation *op) -> std::unique_ptr<RowOp> {
         return std::make_unique<Codes>(mlir::cast<typename Codes::Op>(op));
       }}...};
  return kinds;
}
// The code of a new op goes in one of these lists.
ArrayRef<RowOpKind> getCacheOps();
ArrayRef<RowOpKind> getPointwiseOps();
ArrayRef<RowOpKind> getReducingOps();
ArrayRef<RowOpKind> getSequenceOps();

/// Whether the cache that this op writes has scales for groups of its values.
bool hasScaledCache(mlir::Operation *write);

/// The launch that must precede a quantizer with one scale for all rows. It
/// finds the largest magnitude of each.
Kernel buildMaxima(mlir::Operation *op, const KernelSetting &setting);

} // namespace rlx

#endif // RLX_LIB_KERNELS_ROWOPS_ROWOP_H
