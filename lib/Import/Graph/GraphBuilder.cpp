//===- GraphBuilder.cpp - Ops with their sites and weights ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"
#include "Dialect/Rlx/IR/Annotations.h"

using namespace mlir;
using namespace rlx;

GraphBuilder::GraphBuilder(func::FuncOp function, const Checkpoint &checkpoint)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()),
      function(function), checkpoint(checkpoint) {
  setInsertionPointToEnd(function.addEntryBlock());
  addArgument(rows({}, Element::I32));
  addArgument(getType<BatchType>());
}

SiteAttr GraphBuilder::site(const Twine &role) {
  return getAttr<SiteAttr>(getStringAttr(block + "." + role), layer);
}

Value GraphBuilder::addArgument(Type type) {
  return function.front().addArgument(type, getLoc());
}

RankedTensorType GraphBuilder::rows(ArrayRef<int64_t> widths,
                                    std::optional<Element> element) {
  SmallVector<int64_t> shape{ShapedType::kDynamic};
  llvm::append_range(shape, widths);
  return RankedTensorType::get(
      shape,
      getElementType(getContext(), element.value_or(getModel().element)));
}

NumberFormat GraphBuilder::getCacheFormat() const {
  return checkpoint.quantization.getCache(getLayer())
      .value_or(NumberFormat{getModel().element});
}

IntegerAttr GraphBuilder::size(std::optional<int64_t> value) {
  return value ? getI64IntegerAttr(*value) : nullptr;
}

FloatAttr GraphBuilder::number(std::optional<double> value) {
  return value ? getF64FloatAttr(*value) : nullptr;
}

void GraphBuilder::finish(SmallVector<Value> results) {
  llvm::append_range(results, states);
  auto exit = func::ReturnOp::create(*this, results);
  function.setType(getFunctionType(function.front().getArgumentTypes(),
                                   exit.getOperandTypes()));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Value GraphBuilder::norm(StringRef role, Value input,
                         const NormOptions &options) {
  NormSpec spec = options.spec.value_or(getModel().norm);
  int64_t width = options.parts.empty()
                      ? options.group.value_or(getWidth(input))
                      : getWidth(input);
  auto learned = [&](bool has, StringRef suffix) {
    return has ? vector({role, {width}, options.parts, suffix}) : Value();
  };
  Value weight = learned(spec.weighted, "weight");
  Value bias = learned(spec.weighted && spec.bias, "bias");
  return NormOp::create(*this, input.getType(), spec.kind, input, weight, bias,
                        options.gate, APFloat(spec.epsilon),
                        size(options.group), spec.weighted && spec.unitOffset,
                        options.gating, /*ranks=*/nullptr, site(role));
}

Value GraphBuilder::scale(StringRef role, Value input, double factor,
                          Value weight) {
  if (factor == 1 && !weight)
    return input;
  return ScaleOp::create(*this, input.getType(), input, weight, APFloat(factor),
                         site(role));
}

Value GraphBuilder::add(StringRef role, Value lhs, Value rhs) {
  return AddOp::create(*this, lhs.getType(), lhs, rhs, site(role));
}

SmallVector<Value> GraphBuilder::split(Value input, ArrayRef<int64_t> widths,
                                       int64_t groups) {
  SmallVector<Type> types;
  for (int64_t width : widths)
    types.push_back(rows(width));
  return SplitOp::create(*this, types, input, groups).getPieces();
}

Value GraphBuilder::activate(const Twine &role, const ActivationSpec &spec,
                             Value input, Value up, int64_t width) {
  SmallVector<int64_t> widths(getShape(input.getType()).drop_front());
  widths.back() = width;
  if (spec.kind)
    return dropZeros(ActivationOp::create(*this, rows(widths), *spec.kind,
                                          input, up, number(spec.limit),
                                          site(role), spec.lateLimit,
                                          spec.halves && !up, spec.upLimit),
                     {"up_limit"});
  if (spec.isXielu) {
    Value positive = vector({"act_positive", {1}});
    return XieluOp::create(*this, input.getType(), input, positive,
                           vector({"act_negative", {1}}), site(role));
  }
  return opaque(role, spec.unknown, rows(widths), {input, up}).front();
}

ValueRange GraphBuilder::opaque(const Twine &role, const Unknown &unknown,
                                TypeRange results, ArrayRef<Value> inputs) {
  auto op = OpaqueOp::create(
      *this, results, unknown.what,
      llvm::filter_to_vector(inputs, [](Value input) { return bool(input); }),
      site(role));
  setDependsOn(op, unknown.question);
  return op.getOutputs();
}

Value GraphBuilder::conclude(Operation *projection, const Operands &operands) {
  if (operands.isOpaque)
    setDependsOn(projection, checkpoint.quantization.unknown->question);
  return projection->getResult(0);
}

Value GraphBuilder::linear(const Projection &projection, Value input) {
  Operands operands = prepare(projection, input, getWidth(input), 0);
  int64_t width = getShape(operands.weight.getType()).front();
  Value result = conclude(
      LinearOp::create(*this, rows(width, projection.result), operands.input,
                       operands.weight, operands.bias, operands.precision,
                       /*transposed=*/false, site(projection.role)),
      operands);
  if (!projection.adapterRank)
    return result;
  std::string role = projection.role + "_adapter";
  Value narrow = linear({role + "_a", projection.adapterRank}, input);
  return add(
      role + "_add", result,
      linear({role + "_b", projection.width, projection.outputs}, narrow));
}

Value GraphBuilder::expertLinear(const Projection &projection, Value input,
                                 const MoeSpec &moe, Value ids, Value scales) {
  Operands operands = prepare(projection, input, getWidth(input), moe.experts);
  int64_t width = getShape(operands.weight.getType())[1];
  return conclude(
      dropZeros(ExpertLinearOp::create(*this, rows({moe.topK, width}),
                                       operands.input, operands.weight, ids,
                                       operands.bias, scales, moe.expert.gated,
                                       /*ranks=*/nullptr, operands.precision,
                                       site(projection.role), moe.zeroExperts),
                {"zero_experts"}),
      operands);
}

Value GraphBuilder::addState(ArrayRef<int64_t> shape,
                             std::optional<Element> element) {
  return addArgument(getType<StateType>(
      shape, NumberFormat{element.value_or(getModel().stateElement)}));
}

Value GraphBuilder::concat(StringRef role, ArrayRef<Value> pieces) {
  Value all = pieces.front();
  for (Value piece : pieces.drop_front())
    all = ConcatOp::create(*this, rows(getWidth(all) + getWidth(piece)), all,
                           piece, site(role));
  return all;
}

void GraphBuilder::rotate(StringRef role, const RopeSpec &spec, int64_t headDim,
                          Value &query, Value &key) {
  if (spec.unknown) {
    SmallVector<Type> types{query.getType()};
    if (key)
      types.push_back(key.getType());
    ValueRange rotated =
        opaque(role, *spec.unknown, types, {query, key, getBatch()});
    query = rotated.front();
    key = key ? rotated.back() : key;
    return;
  }
  NamedAttrList params;
  for (const auto &[name, number] : spec.numbers)
    params.append(name, getF64FloatAttr(number));
  for (const auto &[name, list] : spec.lists)
    params.set(name, getDenseF64ArrayAttr(list));
  auto rope = dropZeros(
      RopeOp::create(*this, query.getType(), key ? key.getType() : Type(),
                     query, key, getBatch(), headDim,
                     spec.rotaryDim == headDim ? nullptr : size(spec.rotaryDim),
                     APFloat(spec.theta), spec.interleaved, spec.scaling,
                     spec.scaling == RopeScaling::None
                         ? nullptr
                         : params.getDictionary(getContext()),
                     site(role), spec.trailing, spec.inverse, spec.stride),
      {"stride"});
  query = rope.getRotatedQuery();
  key = rope.getRotatedKey();
}

Value GraphBuilder::scaleByPosition(
    const std::optional<PositionScaleSpec> &spec, Value query) {
  if (!spec)
    return query;
  return PositionScaleOp::create(*this, query.getType(), query, getBatch(),
                                 APFloat(spec->beta), spec->period,
                                 spec->offset, site("q_scale"));
}

Value GraphBuilder::appendLatent(const Twine &role, Value latent, Value key,
                                 bool isIndex, int64_t ratio) {
  int64_t width = getWidth(latent) + (key ? getWidth(key) : 0);
  Value cache = addArgument(
      getType<LatentCacheType>(width, getCacheFormat(), isIndex, ratio));
  cache = LatentWriteOp::create(*this, cache.getType(), latent, key, cache,
                                getBatch(), site(role));
  keep(cache);
  return cache;
}
