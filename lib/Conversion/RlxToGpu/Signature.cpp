//===- Signature.cpp - Which regions can share their kernels --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Signature.h"

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxTypes.h"
#include "Rlx/Kernels/Region.h"

using namespace mlir;
using namespace rlx;

Signature::Signature(ArrayRef<Operation *> ops,
                     const std::optional<Choice> &choice,
                     const Extents &extents)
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
    for (Value value :
         llvm::concat<Value>(op->getOperands(), op->getResults())) {
      values.insert(value);
      os << ',' << llvm::find(values, value) - values.begin()
         << value.getType().getAsOpaquePointer();
      if (!getShape(value.getType()).empty())
        os << 'x' << extents.getRows(value);
      if (std::optional<double> number = findUniformValue(value))
        os << '=' << llvm::bit_cast<uint64_t>(*number);
    }
    for (OpResult result : op->getResults())
      os << '>' << leavesRegion(result, [&](Operation *user) {
        return !llvm::is_contained(ops, user);
      });
  }
}
