//===- ExternalModels.h - Parts of the models of upstream ops -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_EXTERNALMODELS_EXTERNALMODELS_H
#define RLX_LIB_DIALECT_RLX_EXTERNALMODELS_EXTERNALMODELS_H

#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Dialect/RlxTypes.h"

namespace rlx {

void registerLinalgModels(mlir::DialectRegistry &registry);
void registerTensorModels(mlir::DialectRegistry &registry);
void registerTosaModels(mlir::DialectRegistry &registry);

/// The op of a model that serves several classes of op.
struct AnyOp : mlir::OpState {
  explicit AnyOp(mlir::Operation *op) : OpState(op) {}
  static bool classof(mlir::Operation *) { return true; }
};

template <typename Model>
using CostModelOfAny = CostOpInterface::ExternalModel<Model, AnyOp>;

/// Reads its operands and writes its results, once.
struct StreamingCost : CostModelOfAny<StreamingCost> {};

struct NoCost : CostModelOfAny<NoCost> {
  bool isFree(mlir::Operation *, const Extents &) const { return true; }
};

struct ReshapeCost : CostModelOfAny<ReshapeCost> {
  bool isFree(mlir::Operation *, const Extents &) const { return true; }
  int64_t getResultRows(mlir::Operation *op, const Extents &extents) const {
    return extents.getReshapedRows(op->getOperand(0), op->getResult(0));
  }
};

/// Reads no more of its first operand than it writes.
struct GatherCost : CostModelOfAny<GatherCost> {
  double getOperandBytes(mlir::Operation *op, mlir::OpOperand &operand,
                         const Extents &extents) const {
    double bytes = extents.getBytes(operand.get());
    return operand.getOperandNumber() == 0
               ? std::min(bytes, extents.getBytes(op->getResult(0)))
               : bytes;
  }
};

template <typename Op>
struct ConcatCost : CostOpInterface::ExternalModel<ConcatCost<Op>, Op> {
  int64_t getResultRows(mlir::Operation *op, const Extents &extents) const {
    if (getAxis(mlir::cast<Op>(op)) != 0)
      return extents.getInputRows(op);
    uint64_t rows = 0;
    for (mlir::Value piece : op->getOperands())
      if (!getShape(piece.getType()).empty())
        rows = llvm::SaturatingAdd<uint64_t>(rows, extents.getRows(piece));
    return std::min<uint64_t>(rows, INT64_MAX);
  }

private:
  static uint64_t getAxis(Op op) {
    if constexpr (requires { op.getAxis(); })
      return op.getAxis();
    else
      return op.getDim();
  }
};

template <Role Value>
struct FixedRole : RoleOpInterface::ExternalModel<FixedRole<Value>, AnyOp> {
  Role getRole(mlir::Operation *) const { return Value; }
};

template <typename Model, typename... Ops>
void attachModel(mlir::MLIRContext *context) {
  for (mlir::TypeID id : {mlir::TypeID::get<Ops>()...})
    mlir::RegisteredOperationName::lookup(id, context)
        ->template attachInterface<Model>();
}

/// To each op of `dialect` that has `Trait`, unless it has such a model.
template <typename Model, template <typename> class Trait>
void attachModelByTrait(mlir::Dialect *dialect) {
  // getRegisteredOperationsByDialect misses ops, depending on what is loaded.
  for (mlir::RegisteredOperationName name :
       dialect->getContext()->getRegisteredOperations())
    if (&name.getDialect() == dialect && name.hasTrait<Trait>() &&
        !name.hasInterface<typename Model::Interface>())
      name.attachInterface<Model>();
}

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_EXTERNALMODELS_EXTERNALMODELS_H
