//===- Weights.cpp - From stored tensors to lowered weights ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Weights.h"

#include "Calibration.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Unpack.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace rlx;

/// A calibrated scale. Experts that run as one take the largest of theirs.
static Expected<Arrays> loadInputScale(ParamOp param,
                                       const Safetensors &files) {
  StringRef name = param.getName();
  if (!name.consume_back(".input_scale") ||
      param.getType().getShape() != ArrayRef<int64_t>(1) ||
      param.getType().getFormat() != NumberFormat{Element::F32})
    return inputError(param.getLoc(),
                      param.getName() + " does not say which tensors hold it");
  Expected<float> largest = readInputScale(name, files);
  if (!largest)
    return largest.takeError();
  if (*largest == 0)
    return inputError(files.getFolder(),
                      "the tensor " + nameExpert(name.split('+').first, 0) +
                          ".input_scale is missing");
  Expected<Array> scale = Array::getZeros(getLoweredTypes(param.getType())[0]);
  if (!scale)
    return scale.takeError();
  scale->as<float>()[0] = *largest;
  return Arrays{*scale};
}

/// Groups of columns must be adjacent, which with `desc_act` they are not.
static Error checkGroupOrder(StringRef values, const StoredMatrix &matrix,
                             const Safetensors &files) {
  for (StringRef suffix : {".g_idx", ".weight_g_idx"}) {
    std::string name = (values.rsplit('.').first + suffix).str();
    if (!files.contains(name))
      continue;
    Expected<MappedTensor> order = files.get(name);
    if (!order)
      return order.takeError();
    for (int64_t column = 0; column < order->bytes / 4; ++column)
      if (llvm::support::endian::read32le(order->data.get() + 4 * column) !=
          column / matrix.format.getGroupWidth(matrix.columns))
        return order->fail(
            "reorders the groups (desc_act), which cannot be run");
  }
  return Error::success();
}

/// Most libraries store zero points even for symmetric values.
static Error checkSymmetry(StringRef values, const StoredMatrix &matrix,
                           const Safetensors &files) {
  if (!matrix.format.isQuantized() ||
      matrix.format.zeroPoint != ZeroPoint::None)
    return Error::success();
  for (StringRef suffix :
       {".qzeros", ".weight_zero_point", "._weight_zero_point"}) {
    std::string name = (values.rsplit('.').first + suffix).str();
    if (!files.contains(name))
      continue;
    Expected<MappedTensor> zeros = files.get(name);
    if (!zeros)
      return zeros.takeError();
    // The check of the values bounds the memory that this takes.
    if (Error error = checkValues(matrix).takeError())
      return error;
    if (Error error = checkIdleZeros(matrix, *zeros))
      return error;
  }
  return Error::success();
}

/// The matrices of a weight, in the order of its rows.
static Expected<std::vector<StoredMatrix>>
findMatrices(ParamOp param, const Safetensors &files) {
  std::map<TensorRole, SmallVector<TensorAttr>> byRole;
  for (auto tensor : param.getStoredAttr().getAsRange<TensorAttr>())
    byRole[tensor.getRole()].push_back(tensor);
  ArrayRef<TensorAttr> values = byRole[TensorRole::Values];
  ArrayRef<int64_t> shape = param.getType().getShape();
  bool hasExperts = shape.size() == 3 ||
                    (shape.size() == 2 && !values.empty() &&
                     values[0].getName().getValue().contains("{expert}"));
  int64_t experts = hasExperts ? shape.consume_front() : 1;
  NumberFormat format = param.getType().getFormat();
  if (values.empty() || shape.size() > 2 ||
      shape[0] % std::ssize(values) != 0 ||
      (format.isQuantized() && shape.size() < 2) ||
      llvm::any_of(byRole, [&](auto &role) {
        return role.second.size() != values.size();
      }))
    return inputError(param.getLoc(), "the tensors of " + param.getName() +
                                          " do not add up to its shape");

  std::vector<StoredMatrix> matrices;
  for (int64_t index = 0; index < experts * std::ssize(values); ++index) {
    auto [expert, part] = std::div(index, std::ssize(values));
    StoredMatrix &matrix =
        matrices.emplace_back(StoredMatrix{format,
                                           shape[0] / std::ssize(values),
                                           shape.size() == 2 ? shape[1] : 1,
                                           {},
                                           values[part].getTransposed(),
                                           &files.getConventions()});
    for (const auto &[role, parts] : byRole) {
      StringRef pattern = parts[part].getName();
      Expected<MappedTensor> tensor = files.get(nameExpert(pattern, expert));
      if (!tensor)
        return tensor.takeError();
      bool isStacked = hasExperts && !pattern.contains("{expert}");
      if (isStacked && (tensor->shape.empty() || tensor->shape[0] != experts))
        return tensor->fail("does not have " + Twine(experts) + " experts");
      matrix.tensors[role] = isStacked ? tensor->slice(expert) : *tensor;
    }
    std::string name = nameExpert(values[part].getName(), expert);
    if (Error error = checkGroupOrder(name, matrix, files))
      return error;
    if (Error error = checkSymmetry(name, matrix, files))
      return error;
  }
  return matrices;
}

static void adoptStoredType(ParamOp param,
                            MutableArrayRef<StoredMatrix> matrices) {
  const MappedTensor &first = matrices[0].tensors[TensorRole::Values];
  if (matrices[0].format.isQuantized() || !first.isFloat())
    return;
  NumberFormat format{
      parseElement(StringRef(first.dtype).lower()).value_or(Element::F32)};
  for (StoredMatrix &matrix : matrices)
    matrix.format = format;
  Type type =
      WeightType::get(param.getContext(), param.getType().getShape(), format);
  param.getResult().setType(cast<WeightType>(type));
  for (OpOperand &use : param->getUses())
    if (auto fused = dyn_cast<FusedOp>(use.getOwner()))
      fused.getBody()->getArgument(use.getOperandNumber()).setType(type);
}

/// The values where they lie in the file, if they are one aligned run as
/// lowered.
static Expected<std::shared_ptr<char>>
findInPlace(ArrayRef<StoredMatrix> matrices) {
  const MappedTensor &first = matrices[0].tensors.at(TensorRole::Values);
  bool isInPlace = llvm::isAddrAligned(llvm::Align(4), first.data.get());
  const char *next = first.data.get();
  for (const StoredMatrix &matrix : matrices) {
    Expected<bool> isAsLowered = checkValues(matrix);
    if (!isAsLowered)
      return isAsLowered.takeError();
    const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
    isInPlace &=
        *isAsLowered && values.path == first.path && values.data.get() == next;
    next = values.data.get() + values.bytes;
  }
  return isInPlace ? first.data : nullptr;
}

Expected<Arrays> rlx::loadWeight(ParamOp param, const Safetensors &files) {
  if (!param.getStored() || param.getStoredAttr().empty())
    return loadInputScale(param, files);
  Expected<std::vector<StoredMatrix>> matrices = findMatrices(param, files);
  if (!matrices)
    return matrices.takeError();
  adoptStoredType(param, *matrices);
  Expected<std::shared_ptr<char>> inPlace = findInPlace(*matrices);
  if (!inPlace)
    return inPlace.takeError();

  Arrays arrays;
  SmallVector<int64_t> strides;
  for (Type type : getLoweredTypes(param.getType())) {
    auto tensor = cast<RankedTensorType>(type);
    strides.push_back(tensor.getNumElements() *
                      tensor.getElementTypeBitWidth() / 8 /
                      std::ssize(*matrices));
    if (arrays.empty() && *inPlace)
      arrays.push_back({llvm::to_vector<4>(tensor.getShape()), *inPlace});
    else if (Error error =
                 Array::getZeros(type).moveInto(arrays.emplace_back()))
      return error;
  }
  for (auto [index, matrix] : llvm::enumerate(*matrices)) {
    SmallVector<char *> outs;
    for (auto [array, stride] : llvm::zip_equal(arrays, strides))
      outs.push_back(array.data.get() + index * stride);
    if (!*inPlace)
      unpackValues(matrix, outs[0]);
    if (outs.size() > 1)
      if (Error error = unpackScales(matrix, ArrayRef(outs).drop_front()))
        return error;
  }
  return arrays;
}
