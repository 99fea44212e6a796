//===- GraphBuilder.cpp - Ops with their sites and weights ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;

GraphBuilder::GraphBuilder(Location loc, Block *body, const ModelSpec &model,
                           const Architecture &architecture,
                           const Quantization &quantization)
    : ImplicitLocOpBuilder(loc, body, body->end()), body(body), model(model),
      architecture(architecture), quantization(quantization) {
  body->addArgument(rows({}, Element::I32), loc);
  body->addArgument(getType<BatchType>(), loc);
}

void GraphBuilder::enter(StringRef newBlock, std::optional<int64_t> newLayer) {
  block = newBlock;
  layer = newLayer;
}

SiteAttr GraphBuilder::site(const Twine &role) {
  return getAttr<SiteAttr>(getStringAttr(block + "." + role), layer);
}

RankedTensorType GraphBuilder::rows(ArrayRef<int64_t> widths,
                                    std::optional<Element> element) {
  SmallVector<int64_t> shape{ShapedType::kDynamic};
  llvm::append_range(shape, widths);
  return RankedTensorType::get(
      shape, getElementType(getContext(), element.value_or(model.element)));
}

Value GraphBuilder::addState(Type type) {
  return body->addArgument(type, getLoc());
}

SmallVector<std::string> GraphBuilder::getModules(StringRef role) {
  Field entry = architecture.lookUp("modules", (block + "." + role).str());
  SmallVector<std::string> modules;
  for (const Field &pattern : entry.oneOrMany()) {
    auto [before, after] = pattern.text().split("{layer}");
    modules.push_back(before == pattern.text()
                          ? before.str()
                          : (before + Twine(layer.value_or(0)) + after).str());
  }
  if (modules.empty()) {
    entry.expected("the name of a checkpoint module");
    modules.emplace_back(role);
  }
  return modules;
}

Value GraphBuilder::param(ArrayRef<std::string> modules, StringRef suffix,
                          ArrayRef<int64_t> shape, NumberFormat format,
                          ArrayRef<std::pair<TensorRole, StringRef>> tensors,
                          SplitAttr split) {
  SmallVector<Attribute> stored;
  for (auto [role, name] : tensors)
    for (const std::string &module : modules)
      stored.push_back(
          getAttr<TensorAttr>(role, getStringAttr(module + "." + name)));

  // "a.gate_proj+up_proj" for two modules that are one weight.
  std::string name = modules.front();
  for (StringRef module : modules.drop_front())
    name += "+" + module.rsplit('.').second.str();
  if (!suffix.empty())
    name += "." + suffix.str();
  return ParamOp::create(*this, getType<WeightType>(shape, format), name,
                         /*buffer=*/false, getArrayAttr(stored), split);
}

Value GraphBuilder::weight(StringRef role, ArrayRef<int64_t> shape,
                           SplitAttr split) {
  return param(getModules(role), "", shape, {model.element},
               {{TensorRole::Values, "weight"}}, split);
}

Value GraphBuilder::norm(StringRef role, Value input,
                         std::optional<int64_t> group) {
  Value factor = weight(role, group.value_or(getWidth(input)));
  return NormOp::create(*this, input.getType(), NormKind::Rms, input, factor,
                        /*bias=*/Value(), APFloat(model.normEpsilon),
                        group ? getI64IntegerAttr(*group) : nullptr,
                        /*unit_offset=*/false, site(role));
}

Value GraphBuilder::quantize(StringRef role, ArrayRef<std::string> modules,
                             Value input, const Scheme &scheme) {
  if (!scheme.activation)
    return input;
  auto type =
      getType<QuantizedType>(getShape(input.getType()), *scheme.activation);

  // A calibrated scale belongs to one projection; a computed one serves all
  // readers of the input, and the quantizer is named after its producer.
  if (StringRef name = scheme.activationScale; !name.empty()) {
    Value scale = param(modules, name, {1}, {Element::F32},
                        {{TensorRole::Values, name}}, {});
    scale.getDefiningOp<ParamOp>().setBuffer(true);
    return QuantizeOp::create(*this, type, input, scale, site(role + "_quant"));
  }
  Value &shared = quantized[{input, type}];
  if (!shared) {
    StringRef producer = getSite(input.getDefiningOp()).getName();
    shared = QuantizeOp::create(*this, type, input, /*scale=*/Value(),
                                site(producer.split('.').second + "_quant"));
  }
  return shared;
}

GraphBuilder::Operands GraphBuilder::prepare(const Projection &projection,
                                             Value input,
                                             std::optional<int64_t> experts) {
  SmallVector<std::string> modules = getModules(projection.role);
  SmallVector<int64_t> shape{projection.width, getWidth(input)};
  if (experts)
    shape.insert(shape.begin(), *experts);

  SplitAttr split, biasSplit;
  if (projection.split == Projection::Split::Outputs)
    split = biasSplit = getAttr<SplitAttr>(
        std::ssize(shape) - 2, projection.splitUnit, std::ssize(modules));
  if (projection.split == Projection::Split::Inputs)
    split = getAttr<SplitAttr>(std::ssize(shape) - 1, projection.splitUnit, 1);

  Scheme plain{{model.element}, {}, {}, {{TensorRole::Values, "weight"}}};
  const Scheme *declared =
      projection.quantizable
          ? quantization.lookUp(modules, shape.back(), experts.value_or(1))
          : nullptr;
  const Scheme &scheme = declared ? *declared : plain;

  Operands operands;
  operands.input = quantize(projection.role, modules, input, scheme);
  operands.weight =
      param(modules, "", shape, scheme.weight, scheme.tensors, split);
  if (projection.bias)
    operands.bias =
        param(modules, "bias", ArrayRef(shape).drop_back(), {model.element},
              {{TensorRole::Values, "bias"}}, biasSplit);
  if (declared)
    operands.precision =
        getAttr<PrecisionAttr>(scheme.weight, getFormat(operands.input));
  return operands;
}

Value GraphBuilder::linear(const Projection &projection, Value input) {
  Operands operands = prepare(projection, input, std::nullopt);
  return LinearOp::create(*this, rows(projection.width, projection.result),
                          operands.input, operands.weight, operands.bias,
                          operands.precision, site(projection.role));
}

Value GraphBuilder::expertLinear(const Projection &projection, Value input,
                                 Value ids, int64_t experts) {
  Operands operands = prepare(projection, input, experts);
  return ExpertLinearOp::create(*this, rows({getWidth(ids), projection.width}),
                                operands.input, operands.weight, ids,
                                operands.bias, /*gated=*/true,
                                operands.precision, site(projection.role));
}
