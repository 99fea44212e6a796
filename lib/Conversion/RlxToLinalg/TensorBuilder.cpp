//===- TensorBuilder.cpp - Linalg in the notation of einsum ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TensorBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rlx;

static RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

Scalar TensorBuilder::widen(Value element) {
  Type type = element.getType();
  if (type.isF32())
    return {*this, element};
  if (type.isFloat())
    return {*this, arith::ExtFOp::create(*this, getF32Type(), element)};
  // Bytes hold codes.
  if (type.isInteger(8))
    return {*this,
            arith::IndexCastUIOp::create(*this, getIndexType(), element)};
  return {*this, arith::IndexCastOp::create(*this, getIndexType(), element)};
}

Value TensorBuilder::narrowTo(Value scalar, Type type) {
  return convertScalarToDtype(*this, getLoc(), scalar, type,
                              /*isUnsignedCast=*/false);
}

Value TensorBuilder::build(StringRef spec, ArrayRef<Value> inputs, Body body,
                           const Result &result, Reduction reduction) {
  auto [read, written] = spec.split("->");
  SmallVector<StringRef> operands;
  if (!inputs.empty())
    read.split(operands, ',');
  loops = written;
  for (char name : read)
    if (name != ',' && loops.find(name) == std::string::npos)
      loops += name;

  Sizes sizes;
  const int64_t *nextSize = result.sizes.begin();
  for (char name : written) {
    const StringRef *holder = llvm::find_if(
        operands, [&](StringRef own) { return own.contains(name); });
    sizes.push_back(
        holder == operands.end()
            ? getIndexAttr(*nextSize++)
            : tensor::getMixedSize(*this, getLoc(),
                                   inputs[holder - operands.begin()],
                                   static_cast<int64_t>(holder->find(name))));
  }
  Type type = result.type ? getElementTypeOrSelf(result.type) : getF32Type();
  Value output = tensor::EmptyOp::create(*this, sizes, type);
  if (reduction != Reduction::None)
    output = fill(output, reduction == Reduction::Sum ? 0
                          : type.isFloat()            ? -HUGE_VAL
                                                      : -1);

  operands.push_back(written);
  SmallVector<AffineMap> maps;
  for (StringRef names : operands)
    maps.push_back(AffineMap::getMultiDimMapWithTargets(
        loops.size(),
        llvm::map_to_vector(
            names, [&](char name) -> unsigned { return loops.find(name); }),
        getContext()));
  SmallVector<utils::IteratorType> kinds(written.size(),
                                         utils::IteratorType::parallel);
  kinds.resize(loops.size(), utils::IteratorType::reduction);

  auto buildBody = [&](OpBuilder &nested, Location, ValueRange elements) {
    InsertionGuard guard(*this);
    restoreInsertionPoint(nested.saveInsertionPoint());
    Scalar value = body(llvm::map_to_vector(
        elements.drop_back(), [&](Value element) { return widen(element); }));
    if (reduction == Reduction::Sum)
      value = widen(elements.back()) + value;
    if (reduction == Reduction::Maximum)
      value = max(widen(elements.back()), value);
    linalg::YieldOp::create(*this, narrowTo(value, type));
  };
  return linalg::GenericOp::create(*this, output.getType(), inputs, output,
                                   maps, kinds, buildBody)
      .getResult(0);
}

std::string TensorBuilder::nameLoops(size_t rank) {
  std::string names;
  while (names.size() < rank)
    names += static_cast<char>('a' + names.size());
  return names;
}

Value TensorBuilder::contract(StringRef spec, Value lhs, Value rhs) {
  return sum(spec, {lhs, rhs}, [](auto x) { return x[0] * x[1]; });
}

Value TensorBuilder::softmax(Value logits, Value sinks) {
  std::string all = nameLoops(getTensorType(logits).getRank());
  std::string rows = all.substr(0, all.size() - 1);
  std::string across = all + "->" + rows;
  std::string along = all + "," + rows + "->" + all;
  auto itself = [](auto x) { return x[0]; };
  Value top = maximum(across, logits, itself);
  Value weights =
      map(along, {logits, top}, [](auto x) { return exp(x[0] - x[1]); });
  Value total = sum(across, weights, itself);
  if (sinks)
    total = map(llvm::join_items(',', rows, rows, rows) + "->" + rows,
                {total, sinks, top},
                [](auto x) { return x[0] + exp(x[1] - x[2]); });
  return map(along, {weights, total}, [](auto x) { return x[0] / x[1]; });
}

Scalar TensorBuilder::loop(char name) {
  return {*this, linalg::IndexOp::create(*this, loops.find(name))};
}

Scalar TensorBuilder::index(int64_t number) {
  return {*this, arith::ConstantIndexOp::create(*this, number)};
}

Scalar TensorBuilder::at(Value tensor, ArrayRef<Scalar> indices) {
  return widen(tensor::ExtractOp::create(*this, tensor,
                                         llvm::to_vector_of<Value>(indices)));
}

Value TensorBuilder::table(ArrayRef<float> values) {
  return arith::ConstantOp::create(
      *this,
      DenseElementsAttr::get(
          RankedTensorType::get(std::ssize(values), getF32Type()), values));
}

Value TensorBuilder::convert(Value tensor, Type like) {
  if (getElementTypeOrSelf(tensor) == getElementTypeOrSelf(like))
    return tensor;
  std::string all = nameLoops(getTensorType(tensor).getRank());
  return map(all + "->" + all, tensor, [](auto x) { return x[0]; }, {like});
}

OpFoldResult TensorBuilder::getRows(Value tensor) {
  return tensor::getMixedSize(*this, getLoc(), tensor, 0);
}

Value TensorBuilder::emptyRows(Value source, Type type) {
  auto tensor = cast<RankedTensorType>(type);
  Sizes sizes = getAsIndexOpFoldResult(getContext(), tensor.getShape());
  sizes.front() = getRows(source);
  return tensor::EmptyOp::create(*this, sizes, tensor.getElementType());
}

Value TensorBuilder::fill(Value tensor, double number) {
  Type type = getElementTypeOrSelf(tensor);
  Value element = Scalar::constant(*this, type, number);
  return linalg::FillOp::create(*this, element, tensor).getResult(0);
}

Value TensorBuilder::split(Value tensor, int64_t dim, int64_t outer) {
  SmallVector<int64_t> shape(getTensorType(tensor).getShape());
  SmallVector<ReassociationIndices> groups;
  for (int64_t own = 0; own < std::ssize(shape); ++own)
    groups.push_back({own + (own > dim)});
  groups[dim].push_back(dim + 1);
  shape[dim] /= outer;
  shape.insert(shape.begin() + dim, outer);
  return tensor::ExpandShapeOp::create(
      *this, getTensorType(tensor).clone(shape), tensor, groups);
}

Value TensorBuilder::join(Value tensor, int64_t dim) {
  SmallVector<ReassociationIndices> groups(dim + 1);
  for (int64_t own = 0; own < getTensorType(tensor).getRank(); ++own)
    groups[std::min(own, dim)].push_back(own);
  return createOrFold<tensor::CollapseShapeOp>(tensor, groups);
}

namespace {
/// At first, all of a tensor.
struct Window {
  Window(TensorBuilder &b, Value tensor, ArrayRef<Scalar> indices = {})
      : sizes(tensor::getMixedSizes(b, b.getLoc(), tensor)),
        offsets(sizes.size(), b.getIndexAttr(0)),
        strides(sizes.size(), b.getIndexAttr(1)) {
    for (auto [dim, index] : llvm::enumerate(indices)) {
      offsets[dim] = Value(index);
      sizes[dim] = b.getIndexAttr(1);
    }
  }
  TensorBuilder::Sizes sizes, offsets, strides;
};
} // namespace

Value TensorBuilder::slice(Value tensor, ArrayRef<Scalar> indices) {
  Window window(*this, tensor, indices);
  RankedTensorType type = getTensorType(tensor);
  return tensor::ExtractSliceOp::create(
      *this, type.clone(type.getShape().drop_front(indices.size())), tensor,
      window.offsets, window.sizes, window.strides);
}

Value TensorBuilder::narrow(Value tensor, int64_t dim, OpFoldResult start,
                            OpFoldResult count) {
  Window window(*this, tensor);
  window.offsets[dim] = start;
  window.sizes[dim] = count;
  return tensor::ExtractSliceOp::create(*this, tensor, window.offsets,
                                        window.sizes, window.strides);
}

Value TensorBuilder::update(Value tensor, ArrayRef<Scalar> indices,
                            Value part) {
  Window window(*this, tensor, indices);
  return tensor::InsertSliceOp::create(*this, convert(part, tensor.getType()),
                                       tensor, window.offsets, window.sizes,
                                       window.strides);
}

Value TensorBuilder::concat(Value lhs, Value rhs, Type like) {
  return tensor::ConcatOp::create(
      *this, 1, ValueRange{convert(lhs, like), convert(rhs, like)});
}

TensorBuilder::Values
TensorBuilder::iterate(OpFoldResult count, ValueRange carried,
                       function_ref<Values(Scalar, ValueRange)> body) {
  Value end = getValueOrCreateConstantIndexOp(*this, getLoc(), count);
  Value start = index(0);
  auto loop = scf::ForOp::create(*this, start, end, index(1), carried);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      *this, body({*this, loop.getInductionVar()}, loop.getRegionIterArgs()));
  return loop.getResults();
}
