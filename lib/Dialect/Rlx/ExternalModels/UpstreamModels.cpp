//===- UpstreamModels.cpp - Our interfaces on upstream ops ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/UpstreamModels.h"

#include "ExternalModels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rlx;

namespace {
template <typename Op>
struct CompareModel : RoleOpInterface::ExternalModel<CompareModel<Op>, Op> {
  Role getRole(Operation *) const { return Role::Compare; }
  std::string getVariant(Operation *op) const {
    return arith::stringifyEnum(cast<Op>(op).getPredicate()).str();
  }
};
} // namespace

void rlx::registerUpstreamModels(DialectRegistry &registry) {
  registerLinalgModels(registry);
  registerTensorModels(registry);
  registerTosaModels(registry);
  registry.addExtension(+[](MLIRContext *context, arith::ArithDialect *arith) {
    using namespace arith;
    attachModelByTrait<StreamingCost, OpTrait::Elementwise>(arith);
    CmpFOp::attachInterface<CompareModel<CmpFOp>>(*context);
    CmpIOp::attachInterface<CompareModel<CmpIOp>>(*context);
    attachModel<FixedRole<Role::Add>, AddFOp, AddIOp>(context);
    attachModel<FixedRole<Role::Binary>, SubFOp, SubIOp, MulFOp, MulIOp, DivFOp,
                MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(context);
  });
  registry.addExtension(+[](MLIRContext *, math::MathDialect *math) {
    attachModelByTrait<StreamingCost, OpTrait::Elementwise>(math);
  });
}
