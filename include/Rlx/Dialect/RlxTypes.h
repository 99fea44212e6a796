//===- RlxTypes.h - Types of the rlx dialect ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXTYPES_H
#define RLX_DIALECT_RLXTYPES_H

#include "Rlx/Dialect/FormatSyntax.h"
#include "mlir/IR/BuiltinTypes.h"

#include "Rlx/Dialect/RlxTypeInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Rlx/Dialect/RlxTypes.h.inc"

namespace rlx {

/// The shape of a tensor, memref, weight or quantized activation; else empty.
ArrayRef<int64_t> getShape(mlir::Type type);

/// The format of the elements, if they have one.
std::optional<NumberFormat> findFormat(mlir::Type type);

/// The format of a verified operand or result of an rlx op.
NumberFormat getFormat(mlir::Value value);

/// The last dimension of a value that has a shape.
inline int64_t getWidth(mlir::Value value) {
  return getShape(value.getType()).back();
}

/// Whether the rows are dynamic or positive, and every other dimension is
/// positive.
bool hasStaticWidths(ArrayRef<int64_t> shape);

/// The shape must be static. The count is a double, so it cannot overflow.
double countElements(ArrayRef<int64_t> shape);

/// The size of an array whose last two dimensions form a matrix.
double getArrayBytes(ArrayRef<int64_t> shape, const NumberFormat &format);

/// The builtin type of an element that is not quantized.
mlir::Type getElementType(mlir::MLIRContext *context, Element element);

} // namespace rlx

#endif // RLX_DIALECT_RLXTYPES_H
