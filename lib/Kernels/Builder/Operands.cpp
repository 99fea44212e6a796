//===- Operands.cpp - The matrices that hold a value ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace rlx;

std::optional<double> rlx::findUniformValue(Value value) {
  value = getPassedValue(value);
  if (value.getDefiningOp<tensor::EmptyOp>())
    return 0;
  if (auto fill = value.getDefiningOp<linalg::FillOpInterface>())
    value = fill.value();
  APFloat number(0.0);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

int64_t rlx::countChoices(Value value) {
  ArrayRef<int64_t> shape = getShape(value.getType());
  return shape.size() == 3 ? shape[1] : 1;
}

static bool isExperts(Value value) {
  return getShape(value.getType()).size() == 3 &&
         (isa<WeightType>(value.getType()) ||
          llvm::any_of(value.getUses(), [](OpOperand &use) {
            auto experts = dyn_cast<ExpertLinearOp>(use.getOwner());
            return experts && &experts.getWeightMutable() == &use;
          }));
}

MatrixLayout rlx::getLayout(Value value, const Extents &extents) {
  ArrayRef<int64_t> shape = getShape(value.getType());
  NumberFormat format = getFormat(value);
  // Scales that are computed may be too small for an f16.
  if (isa<QuantizedType>(value.getType()) && !format.hasCodedScales())
    format.scale = Element::F32;
  if (shape.size() == 1)
    return format.element == Element::I32
               ? MatrixLayout{format, extents.getRows(value), 1}
               : MatrixLayout{format, 1, shape[0]};
  if (!isExperts(value))
    return {format, extents.getRows(value) * countChoices(value), shape.back()};
  // The gate and the other half of an expert each have a scale of their own.
  if (format.scaling == Scaling::Tensor)
    format.scaling = Scaling::Channel;
  return {format, shape[1], shape[2], shape[0]};
}

static SmallVector<Operand, 2> listOperands(Value value, const Extents &extents,
                                            BatchForm form) {
  if (isa<BatchType>(value.getType()))
    return getBatchOperands(value, extents.getStep(), form);
  if (isa<SequenceStateType>(value.getType()))
    return getCacheOperands(value, extents.getStep(), form);
  return {{value, "", getLayout(value, extents)}};
}

SmallVector<Operand, 2> rlx::getOperands(Value value, const Extents &extents) {
  return listOperands(value, extents, {});
}

SmallVector<Operand, 2> rlx::getOperands(Value value,
                                         const KernelSetting &setting) {
  return listOperands(value, setting.extents, setting.batch);
}
