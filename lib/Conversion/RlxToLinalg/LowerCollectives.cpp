//===- LowerCollectives.cpp - What only a host of ranks can do ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace rlx {

/// Declares the function, unless that is done.
static Value callHost(Lowering &b, Operation *from, const std::string &name,
                      ValueRange arguments, Type result) {
  auto module = from->getParentOfType<ModuleOp>();
  if (!module.lookupSymbol(name)) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    func::FuncOp::create(b, name, b.getFunctionType(arguments, result))
        .setPrivate();
  }
  return func::CallOp::create(b, name, result, arguments).getResult(0);
}

Scalar Lowering::getRank(StringRef kind) {
  return {*this, callHost(*this, op, "rlx_" + kind.str() + "_rank", {},
                          getIndexType())};
}

Value Lowering::communicate(StringRef collective, int64_t ranks, Value input,
                            Type result) {
  std::string name;
  llvm::raw_string_ostream os(name);
  os << "rlx_" << collective << "_" << ranks << "_";
  for (int64_t size : getShape(result))
    os << (ShapedType::isDynamic(size) ? "r" : std::to_string(size)) << "x";
  os << getElementTypeOrSelf(result);
  return callHost(*this, op, name, convert(input, result), result);
}

Lowered lower(AllReduceOp op, Lowering &b) {
  return {b.communicate("all_reduce", op.getRanksAttr().getInt(),
                        b[op.getInput()], op.getType())};
}

Lowered lower(AllGatherOp op, Lowering &b) {
  return {b.communicate("all_gather", op.getRanksAttr().getInt(),
                        b[op.getInput()], op.getType())};
}

} // namespace rlx
