//===- UpstreamModels.cpp - Our interfaces on tensor and arith ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/UpstreamModels.h"

#include "LinalgModels.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace rlx;

namespace {
template <typename Op>
struct FreeModel : CostOpInterface::ExternalModel<FreeModel<Op>, Op> {
  bool isFree(Operation *, const Extents &) const { return true; }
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

template <typename Op, Role Value>
struct RoleModel : RoleOpInterface::ExternalModel<RoleModel<Op, Value>, Op> {
  Role getRole(Operation *) const { return Value; }
};

template <typename Op>
struct CompareModel : RoleOpInterface::ExternalModel<CompareModel<Op>, Op> {
  Role getRole(Operation *) const { return Role::Compare; }
  std::string getVariant(Operation *op) const {
    return arith::stringifyEnum(cast<Op>(op).getPredicate()).str();
  }
};
} // namespace

template <typename Op>
static void attachReshape(MLIRContext &context) {
  Op::template attachInterface<FreeModel<Op>, ReshapeModel<Op>>(context);
}

template <Role Value, typename... Ops>
static void attachRole(MLIRContext &context) {
  (Ops::template attachInterface<RoleModel<Ops, Value>>(context), ...);
}

void rlx::registerUpstreamModels(DialectRegistry &registry) {
  registerLinalgModels(registry);
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    tensor::EmptyOp::attachInterface<FreeModel<tensor::EmptyOp>>(*context);
    attachRole<Role::Constant, tensor::EmptyOp>(*context);
    attachReshape<tensor::ExpandShapeOp>(*context);
    attachReshape<tensor::CollapseShapeOp>(*context);
  });
  registry.addExtension(+[](MLIRContext *context, arith::ArithDialect *) {
    using namespace arith;
    CmpFOp::attachInterface<CompareModel<CmpFOp>>(*context);
    CmpIOp::attachInterface<CompareModel<CmpIOp>>(*context);
    attachRole<Role::Add, AddFOp, AddIOp>(*context);
    attachRole<Role::Binary, SubFOp, SubIOp, MulFOp, MulIOp, DivFOp, MaximumFOp,
               MinimumFOp, MaxNumFOp, MinNumFOp>(*context);
  });
}
