//===- BuildDeclared.cpp - Blocks that an architecture file describes -----===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;

static DictionaryAttr getParams(GraphBuilder &b, const ParamValues &values) {
  NamedAttrList params;
  for (const auto &[name, value] : values) {
    if (const auto *flag = std::get_if<bool>(&value))
      params.append(name, b.getBoolAttr(*flag));
    else if (const auto *integer = std::get_if<int64_t>(&value))
      params.append(name, b.getI64IntegerAttr(*integer));
    else
      params.append(name, b.getStringAttr(std::get<std::string>(value)));
  }
  return params.getDictionary(b.getContext());
}

Value rlx::buildBlock(GraphBuilder &b, const DeclaredSpec &spec, Value x) {
  auto divide = [&](const DeclaredSpec::Tensor &tensor) -> Parts {
    if (spec.shardBy.empty() || tensor.isReplicated)
      return {};
    int64_t units = std::get<int64_t>(spec.params.find(spec.shardBy)->second);
    return {{spec.shardBy, units, tensor.shape.front() / units}};
  };
  SmallVector<Value> operands;
  for (const DeclaredSpec::Tensor &input : spec.inputs)
    operands.push_back(
        b.linear({.role = input.name,
                  .width = spec.shardBy.empty() ? input.shape.front() : 0,
                  .outputs = divide(input),
                  .bias = spec.bias},
                 x));
  if (operands.empty())
    operands.push_back(x);
  for (const DeclaredSpec::Tensor &weight : spec.weights)
    operands.push_back(b.vector({weight.name, weight.shape, divide(weight)}));
  SmallVector<Value> states;
  if (spec.cache)
    states.push_back(b.addArgument(
        b.getType<LatentCacheType>(spec.cache, b.getCacheFormat(), false)));
  if (spec.state)
    states.push_back(b.addState(spec.state));
  operands.append(states);
  operands.push_back(b.getBatch());

  NamedAttrList constants;
  for (const auto &[name, number] : spec.constants)
    constants.append(name, b.getF64FloatAttr(number));
  auto textOrNull = [&](StringRef text) {
    return text.empty() ? nullptr : b.getStringAttr(text);
  };
  auto op = DeclaredOp::create(
      b,
      b.rows(spec.outputs.empty() ? getWidth(x)
                                  : spec.outputs.front().shape.front()),
      ValueRange(states).getTypes(), spec.name, operands,
      getParams(b, spec.params), constants.getDictionary(b.getContext()),
      spec.flops, textOrNull(spec.bytes), spec.active, b.size(spec.window),
      textOrNull(spec.shardBy), /*ranks=*/nullptr, b.site("declared"));
  for (Value next : op.getNextStates())
    b.keep(next);
  if (spec.outputs.empty())
    return op.getResult();
  return b.linear({.role = spec.outputs.front().name,
                   .width = getWidth(x),
                   .inputs = divide(spec.outputs.front()),
                   .bias = spec.bias},
                  op.getResult());
}
