//===- Signature.cpp - Which regions can share their kernels --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Signature.h"

#include "Kernels/RowOps/Elementwise.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;

static void describe(Block &body, raw_ostream &os) {
  llvm::DenseMap<Value, size_t> numbers;
  for (Value argument : body.getArguments())
    numbers.try_emplace(argument, numbers.size());
  for (Operation &op : body) {
    os << '{' << op.getName() << op.getAttrDictionary().getAsOpaquePointer();
    for (Value operand : op.getOperands()) {
      if (std::optional<double> number = findUniformValue(operand))
        os << '=' << llvm::bit_cast<uint64_t>(*number);
      else
        os << ',' << numbers.lookup(operand);
    }
    for (Value result : op.getResults()) {
      numbers.try_emplace(result, numbers.size());
      os << ':' << result.getType().getAsOpaquePointer();
    }
  }
}

Signature::Signature(ArrayRef<Operation *> ops,
                     const std::optional<Choice> &choice,
                     const KernelSetting &setting)
    : ops(ops) {
  llvm::raw_string_ostream os(key);
  os << (choice ? choice->str() : "");
  for (Operation *op : ops) {
    os << ';' << op->getName();
    // Attributes and types are uniqued.
    for (NamedAttribute attribute : op->getAttrs())
      if (!isa<SiteAttr>(attribute.getValue()))
        os << attribute.getName().getValue()
           << attribute.getValue().getAsOpaquePointer();
    // The body of a linalg op, and the constants that it takes from outside.
    for (Region &body : op->getRegions())
      describe(body.front(), os);
    for (Value value :
         llvm::concat<Value>(op->getOperands(), op->getResults())) {
      values.insert(value);
      os << ',' << llvm::find(values, value) - values.begin()
         << value.getType().getAsOpaquePointer();
      if (!getShape(value.getType()).empty())
        os << 'x' << setting.extents.getRows(value) << '/'
           << (setting.probe ? setting.probe->getRows(value) : 0);
      if (Value source = skipReshapes(value); source != value)
        os << '~' << llvm::is_contained(ops, source.getDefiningOp());
      if (std::optional<double> number = findUniformValue(value))
        os << '=' << llvm::bit_cast<uint64_t>(*number);
    }
    for (OpResult result : op->getResults())
      os << '>' << leavesRegion(result, [&](Operation *user) {
        return !llvm::is_contained(ops, user);
      });
  }
}
