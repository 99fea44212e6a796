//===- TensorModels.cpp - Our interfaces on the tensor dialect ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ExternalModels.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tensor;
using namespace rlx;

namespace {
/// A new tensor, or a view that kernels read in place.
template <typename Op>
struct SizedCost : CostOpInterface::ExternalModel<SizedCost<Op>, Op> {
  bool isFree(Operation *, const Extents &) const { return true; }
  int64_t getResultRows(Operation *raw, const Extents &extents) const {
    // If any size is dynamic, the first such is the rows.
    for (OpFoldResult size : cast<Op>(raw).getMixedSizes())
      if (std::optional<int64_t> rows = extents.findSize(size);
          rows > 0 && isa<Value>(size))
        return *rows;
    return extents.getInputRows(raw);
  }
};

struct PadCost : CostOpInterface::ExternalModel<PadCost, PadOp> {
  int64_t getResultRows(Operation *raw, const Extents &extents) const {
    auto op = cast<PadOp>(raw);
    uint64_t rows = extents.getInputRows(op);
    for (const auto &side : {op.getMixedLowPad(), op.getMixedHighPad()})
      if (!side.empty())
        rows = llvm::SaturatingAdd<uint64_t>(
            rows, extents.findSize(side.front()).value_or(0));
    return std::min<uint64_t>(rows, INT64_MAX);
  }
};

/// Writes its first operand into its second, in place.
struct InsertCost : CostModelOfAny<InsertCost> {
  double getOperandBytes(Operation *, OpOperand &operand,
                         const Extents &extents) const {
    return operand.getOperandNumber() == 1 ? 0
                                           : extents.getBytes(operand.get());
  }
  double getResultBytes(Operation *op, OpResult, const Extents &extents) const {
    return extents.getBytes(op->getOperand(0));
  }
  int64_t getResultRows(Operation *op, const Extents &extents) const {
    Value whole = op->getOperand(1);
    return getShape(whole.getType()).empty() ? 1 : extents.getRows(whole);
  }
};

template <typename Op>
struct ReshapeModel : FusionOpInterface::ExternalModel<ReshapeModel<Op>, Op> {
  FusionKind getFusionKind(Operation *op) const {
    // Rows stay apart if their number or their width is kept.
    SmallVector<ReassociationIndices> groups =
        cast<Op>(op).getReassociationIndices();
    bool keepsRows = groups.size() > 1 &&
                     (groups.front().size() == 1 || groups.back().size() == 1);
    auto type = cast<RankedTensorType>(op->getResult(0).getType());
    bool addsUnitWidth =
        groups.size() == 1 && type.getRank() == 2 && type.getDimSize(1) == 1;
    return keepsRows || addsUnitWidth ? FusionKind::View : FusionKind::None;
  }
  bool readsByRow(Operation *, OpOperand &operand) const {
    return operand.getOperandNumber() == 0;
  }
};
} // namespace

void rlx::registerTensorModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TensorDialect *) {
    attachModel<SizedCost<EmptyOp>, EmptyOp>(context);
    attachModel<SizedCost<ExtractSliceOp>, ExtractSliceOp>(context);
    attachModel<NoCost, BitcastOp, CastOp, DimOp, ExtractOp, RankOp>(context);
    attachModel<ReshapeCost, CollapseShapeOp, ExpandShapeOp, ReshapeOp>(
        context);
    attachModel<ConcatCost<ConcatOp>, ConcatOp>(context);
    attachModel<GatherCost, GatherOp>(context);
    attachModel<InsertCost, InsertOp, InsertSliceOp, ScatterOp>(context);
    attachModel<PadCost, PadOp>(context);

    attachModel<ReshapeModel<CollapseShapeOp>, CollapseShapeOp>(context);
    attachModel<ReshapeModel<ExpandShapeOp>, ExpandShapeOp>(context);
    attachModel<FixedRole<Role::Constant>, EmptyOp>(context);
  });
}
