//===- TosaModels.cpp - Our interfaces on TOSA ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ExternalModels.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tosa;
using namespace rlx;

static ArrayRef<int64_t> shapeOf(Value value) {
  return getShape(value.getType());
}

namespace {
/// Each element of the result meets all of the filter but for some dimensions.
template <unsigned SkipFront, unsigned SkipBack>
struct ConvCost : CostModelOfAny<ConvCost<SkipFront, SkipBack>> {
  double getFlops(Operation *op, const Extents &extents) const {
    return 2 * extents.countElements(op->getResult(0)) *
           countElements(shapeOf(op->getOperand(1))
                             .drop_front(SkipFront)
                             .drop_back(SkipBack));
  }
  double getOperandBytes(Operation *, OpOperand &operand,
                         const Extents &extents) const {
    // The filter stays whole in a launch of a single row.
    return operand.getOperandNumber() == 0
               ? extents.getBytes(operand.get())
               : Extents(Step()).getBytes(operand.get());
  }
};

struct TransposeConvCost : CostModelOfAny<TransposeConvCost> {
  double getFlops(Operation *op, const Extents &extents) const {
    return 2 * extents.countElements(op->getOperand(0)) *
           countElements(shapeOf(op->getOperand(1)).drop_back());
  }
};

/// Its operands are batches of matrices, so the rows come second.
struct MatmulCost : CostModelOfAny<MatmulCost> {
  static int64_t getHeight(Operation *op) {
    return shapeOf(op->getOperand(0))[1];
  }
  double getFlops(Operation *op, const Extents &extents) const {
    return 2 * extents.getShareOf(getHeight(op)) *
           extents.countElements(op->getResult(0)) *
           static_cast<double>(getWidth(op->getOperand(0)));
  }
  double getOperandBytes(Operation *op, OpOperand &operand,
                         const Extents &extents) const {
    // The rest are zero points.
    unsigned index = operand.getOperandNumber();
    return index > 1 ? 0
                     : extents.getShareOf(index == 0 ? getHeight(op) : 1) *
                           extents.getBytes(operand.get());
  }
  double getResultBytes(Operation *op, OpResult result,
                        const Extents &extents) const {
    return extents.getShareOf(getHeight(op)) * extents.getBytes(result);
  }
  int64_t getLaunchRows(Operation *op, const Extents &) const {
    return getHeight(op);
  }
};

struct MatmulModel : MatmulOpInterface::ExternalModel<MatmulModel, MatMulOp> {
  std::optional<Matmul> getMatmul(Operation *raw) const {
    auto op = cast<MatMulOp>(raw);
    auto isMatrix = [](Value value) {
      return findFormat(value.getType()) &&
             getElementTypeOrSelf(value).isFloat() &&
             shapeOf(value).front() == 1 && hasStaticWidths(shapeOf(value));
    };
    if (!isMatrix(op.getA()) || !isMatrix(op.getB()) || !isMatrix(op))
      return std::nullopt;
    return Matmul{op.getA(), op.getB(), {}, /*isWeightByColumns=*/true};
  }
};

struct TileCost : CostOpInterface::ExternalModel<TileCost, TileOp> {
  int64_t getResultRows(Operation *op, const Extents &extents) const {
    SmallVector<int64_t> multiples;
    if (failed(cast<TileOp>(op).getConstantMultiples(multiples)) ||
        multiples.empty() || multiples.front() < 1)
      multiples = {1};
    return llvm::checkedMul(extents.getInputRows(op), multiples.front())
        .value_or(INT64_MAX);
  }
};

template <typename Model>
struct ByRows : FusionOpInterface::ExternalModel<Model, AnyOp> {
  /// What is broadcast over the rows is a weight.
  bool readsByRow(Operation *op, OpOperand &operand) const {
    ArrayRef<int64_t> read = shapeOf(operand.get()),
                      written = shapeOf(op->getResult(0));
    return !read.empty() && read.size() == written.size() &&
           read.drop_back() == written.drop_back();
  }
};

struct PointwiseFusion : ByRows<PointwiseFusion> {
  FusionKind getFusionKind(Operation *) const { return FusionKind::Pointwise; }
};

template <typename Op>
struct ReductionFusion : ByRows<ReductionFusion<Op>> {
  FusionKind getFusionKind(Operation *op) const {
    ArrayRef<int64_t> shape = shapeOf(op->getOperand(0));
    return cast<Op>(op).getAxis() + 1 == shape.size() && hasStaticWidths(shape)
               ? FusionKind::RowReduction
               : FusionKind::None;
  }
};

template <FusionKind Kind>
struct FirstByRows
    : FusionOpInterface::ExternalModel<FirstByRows<Kind>, AnyOp> {
  FusionKind getFusionKind(Operation *op) const {
    ArrayRef<int64_t> from = shapeOf(op->getOperand(0)),
                      to = shapeOf(op->getResult(0));
    // Rows stay apart in a view that keeps their width.
    bool keepsRows = !from.empty() && !to.empty() &&
                     (Kind != FusionKind::View || from.back() == to.back());
    return keepsRows ? Kind : FusionKind::None;
  }
  bool readsByRow(Operation *, OpOperand &operand) const {
    return operand.getOperandNumber() == 0;
  }
};
} // namespace

template <typename... Ops>
static void attachReductions(MLIRContext *context) {
  attachModel<StreamingCost, Ops...>(context);
  (attachModel<ReductionFusion<Ops>, Ops>(context), ...);
}

static void attachCosts(MLIRContext *context, TosaDialect *tosa) {
  attachModel<ConvCost<1, 0>, Conv2DOp, Conv3DOp>(context);
  attachModel<ConvCost<0, 2>, DepthwiseConv2DOp>(context);
  attachModel<TransposeConvCost, TransposeConv2DOp>(context);
  attachModel<MatmulCost, MatMulOp>(context);
  attachModel<ReshapeCost, ReshapeOp>(context);
  attachModel<ConcatCost<ConcatOp>, ConcatOp>(context);
  attachModel<GatherCost, GatherOp>(context);
  attachModel<TileCost, TileOp>(context);
  attachModel<NoCost, IdentityOp, SliceOp>(context);
  attachModel<StreamingCost, ArgMaxOp, AvgPool2dOp, CastOp, MaxPool2dOp, MulOp,
              NegateOp, PadOp, RescaleOp, ResizeOp, ReverseOp, ScatterOp,
              TableOp, TransposeOp>(context);
  attachModelByTrait<StreamingCost, OpTrait::tosa::TosaElementwiseOperator>(
      tosa);
  attachModelByTrait<NoCost, OpTrait::tosa::TosaShapeOperator>(tosa);
}

void rlx::registerTosaModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TosaDialect *tosa) {
    attachCosts(context, tosa);
    attachReductions<ReduceAllOp, ReduceAnyOp, ReduceMaxOp, ReduceMinOp,
                     ReduceProductOp, ReduceSumOp>(context);
    attachModel<MatmulModel, MatMulOp>(context);

    attachModel<FirstByRows<FusionKind::Contraction>, MatMulOp>(context);
    attachModel<FirstByRows<FusionKind::View>, IdentityOp, ReshapeOp>(context);
    attachModel<PointwiseFusion, CastOp, MulOp, NegateOp, RescaleOp, TableOp>(
        context);
    attachModelByTrait<PointwiseFusion, OpTrait::tosa::TosaElementwiseOperator>(
        tosa);

    attachModel<FixedRole<Role::Matmul>, MatMulOp>(context);
    attachModel<FixedRole<Role::Add>, AddOp>(context);
    attachModel<FixedRole<Role::Binary>, MaximumOp, MinimumOp, MulOp, SubOp>(
        context);
    attachModel<FixedRole<Role::Compare>, EqualOp, GreaterEqualOp, GreaterOp>(
        context);
    attachModel<FixedRole<Role::Activation>, ClampOp, ErfOp, SigmoidOp, TanhOp>(
        context);
  });
}
