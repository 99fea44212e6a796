//===- Extents.cpp - The size of each value in one step -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Extents.h"

#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/IR/Operation.h"

using namespace mlir;
using namespace rlx;

/// A bias or a norm's weight, given as a plain tensor.
static bool isFloatVector(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 1 && tensor.getElementType().isFloat();
}

Extents Extents::getSingleRow() const {
  Extents single(step.getSingleRow());
  single.isSingleRow = true;
  return single;
}

void Extents::bindRows(Value value, int64_t rows) {
  if (rows != step.rows)
    boundRows[value] = rows;
}

int64_t Extents::getRows(Value value) const {
  int64_t rows = getShape(value.getType()).front();
  if (isSingleRow && !isFloatVector(value.getType()))
    return 1;
  return ShapedType::isDynamic(rows) ? boundRows.lookup_or(value, step.rows)
                                     : rows;
}

int64_t Extents::getInputRows(Operation *op) const {
  for (Value operand : op->getOperands())
    if (!isa<WeightType>(operand.getType()) &&
        !getShape(operand.getType()).empty())
      return getRows(operand);
  return step.rows;
}

double Extents::countElements(Value value) const {
  ArrayRef<int64_t> shape = getShape(value.getType());
  if (shape.empty())
    return 1;
  auto count = static_cast<double>(getRows(value));
  for (int64_t size : shape.drop_front())
    count *= static_cast<double>(size);
  return count;
}

double Extents::getBytes(Value value) const {
  Type type = value.getType();
  if (auto weight = dyn_cast<WeightType>(type))
    return getArrayBytes(weight.getShape(), weight.getFormat());
  if (auto quantized = dyn_cast<QuantizedType>(type)) {
    int64_t width = getWidth(value);
    return quantized.getFormat().getBytes(
        countElements(value) / static_cast<double>(width), width);
  }
  if (isa<RankedTensorType, MemRefType>(type)) {
    Type element = cast<ShapedType>(type).getElementType();
    unsigned bits =
        element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
    return countElements(value) * bits / 8;
  }
  if (auto state = dyn_cast<SequenceStateType>(type))
    return static_cast<double>(step.sequences) * state.getFixedBytes() +
           step.countVisibleKeys(std::nullopt) * state.getBytesPerToken();
  return 0;
}
