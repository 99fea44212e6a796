//===- Extents.cpp - The size of each value in one step -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Extents.h"

#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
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

std::optional<int64_t> Extents::findSize(OpFoldResult size) const {
  if (auto found = boundSizes.find(dyn_cast<Value>(size));
      found != boundSizes.end())
    return found->second;
  return getConstantIntValue(size);
}

int64_t Extents::getRows(Value value) const {
  int64_t rows = getShape(value.getType()).front();
  if (isSingleRow && !isFloatVector(value.getType()))
    return 1;
  return ShapedType::isDynamic(rows) ? boundRows.lookup_or(value, step.rows)
                                     : rows;
}

int64_t Extents::getInputRows(Operation *op) const {
  Value first;
  for (Value operand : op->getOperands()) {
    ArrayRef<int64_t> shape = getShape(operand.getType());
    if (isa<WeightType>(operand.getType()) || shape.empty())
      continue;
    if (ShapedType::isDynamic(shape.front()))
      return getRows(operand);
    first = first ? first : operand;
  }
  return first ? getRows(first) : step.rows;
}

int64_t Extents::getOutputRows(Operation *op) const {
  for (Value result : op->getResults())
    if (!getShape(result.getType()).empty())
      return getRows(result);
  return getInputRows(op);
}

int64_t Extents::getReshapedRows(Value source, Value result) const {
  ArrayRef<int64_t> from = getShape(source.getType()),
                    to = getShape(result.getType());
  if (!hasStaticWidths(from) || !hasStaticWidths(to))
    return step.rows;
  return static_cast<int64_t>(std::min(
      countElements(source) / rlx::countElements(to.drop_front()), 0x1p62));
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
