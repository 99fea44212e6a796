//===- BuildRecurrent.cpp - Mamba and gated delta layers ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;

static Value addState(GraphBuilder &b, ArrayRef<int64_t> shape) {
  return b.addArgument(
      b.getType<StateType>(shape, NumberFormat{b.getModel().stateElement}));
}

static Value convolve(GraphBuilder &b, const ConvSpec &spec,
                      const Parts &channels, Value input) {
  int64_t width = getWidth(input);
  Value weight =
      b.vector({"conv", {width, spec.kernelSize}, channels, "weight"});
  Value bias =
      spec.bias ? b.vector({"conv", {width}, channels, "bias"}) : Value();
  Value state = b.addArgument(b.getType<StateType>(
      ArrayRef<int64_t>{width, spec.kernelSize - 1}, getFormat(input)));
  auto conv =
      ConvOp::create(b, input.getType(), state.getType(),
                     spec.activation.kind.value_or(ActivationKind::Silu), input,
                     weight, bias, state, b.getBatch(), b.site("conv"));
  b.keep(conv.getNextState());
  return spec.activation.kind ? conv.getResult()
                              : b.activate("conv_act", spec.activation,
                                           conv.getResult(), Value(), width);
}

/// The gated norm of a recurrence has a plain weight, whatever the model's has.
static NormSpec getOutputNorm(GraphBuilder &b) {
  return {.epsilon = b.getModel().norm.epsilon};
}

Value rlx::buildBlock(GraphBuilder &b, const Mamba1Spec &spec, Value x) {
  Part channels{"mamba_inner_size", spec.width};
  SmallVector<Value> inner = b.split(b.linear({.role = "in_proj",
                                               .outputs = {channels, channels},
                                               .bias = spec.bias},
                                              x),
                                     {spec.width, spec.width});
  Value input = convolve(b, spec.conv, {channels}, inner[0]);

  SmallVector<Value> selection =
      b.split(b.linear({.role = "x_proj",
                        .width = spec.dtRank + 2 * spec.stateSize,
                        .inputs = {channels}},
                       input),
              {spec.dtRank, spec.stateSize, spec.stateSize});
  if (spec.innerNorm)
    for (auto [value, role] :
         llvm::zip_equal(selection, std::array{"dt_norm", "b_norm", "c_norm"}))
      value = b.norm(role, value, {spec.innerNorm});
  Value dt = b.linear({.role = "dt_proj", .outputs = {channels}}, selection[0]);

  Value decay = b.vector({"a_log", {spec.width, spec.stateSize}, {channels}});
  Value skip = b.vector({"d", {spec.width}, {channels}});
  Value dtBias = b.vector({"dt_proj", {spec.width}, {channels}, "bias"});
  Value state = addState(b, {spec.width, 1, spec.stateSize});
  auto ssm = SsmOp::create(b, input.getType(), state.getType(), input, dt,
                           selection[1], selection[2], decay, skip, dtBias,
                           state, b.getBatch(), /*dt_min=*/nullptr,
                           /*dt_max=*/nullptr, b.site("ssm"));
  b.keep(ssm.getNextState());
  Value gated = b.activate("gate", {ActivationKind::Silu}, inner[1],
                           ssm.getResult(), spec.width);
  return b.linear({.role = "out_proj",
                   .width = getWidth(x),
                   .inputs = {channels},
                   .bias = spec.bias},
                  gated);
}

Value rlx::buildBlock(GraphBuilder &b, const Mamba2Spec &spec, Value x) {
  Part heads{"mamba_n_heads", spec.heads};
  Part channels{heads.name, spec.heads, spec.headDim};
  Part groups{"mamba_n_groups", spec.groups, spec.stateSize,
              Remainder::Replicate};
  int64_t width = channels.getWidth();
  SmallVector<Value> inner =
      b.split(b.linear({.role = "in_proj",
                        .outputs = {channels, channels, groups, groups, heads},
                        .bias = spec.bias},
                       x),
              {width, width + 2 * groups.getWidth(), spec.heads});
  SmallVector<Value> mixed =
      b.split(convolve(b, spec.conv, {channels, groups, groups}, inner[1]),
              {width, groups.getWidth(), groups.getWidth()});

  Value decay = b.vector({"a_log", {spec.heads}, {heads}});
  Value skip = b.vector({"d", {spec.heads}, {heads}});
  Value dtBias = b.vector({"dt_bias", {spec.heads}, {heads}});
  Value state = addState(b, {spec.heads, spec.headDim, spec.stateSize});
  auto ssm = SsmOp::create(b, mixed[0].getType(), state.getType(), mixed[0],
                           inner[2], mixed[1], mixed[2], decay, skip, dtBias,
                           state, b.getBatch(), b.number(spec.dtMin),
                           b.number(spec.dtMax), b.site("ssm"));
  b.keep(ssm.getNextState());
  Value normed = b.norm(
      "out_norm", ssm.getResult(),
      {getOutputNorm(b),
       spec.normPerGroup ? std::optional(width / spec.groups) : std::nullopt,
       {channels},
       inner[0],
       Gating::Before});
  return b.linear({.role = "out_proj",
                   .width = getWidth(x),
                   .inputs = {channels},
                   .bias = spec.bias},
                  normed);
}

namespace {
struct DeltaInputs {
  Value queryKeyValue, gate, b, a;
};
} // namespace

static DeltaInputs projectPacked(GraphBuilder &b, Part keys, Part values,
                                 Part heads, Value x) {
  int64_t groups = keys.count;
  auto project = [&](const char *role, ArrayRef<int64_t> widths) {
    Part group{keys.name, groups, llvm::sum_of(widths) / groups};
    return b.split(b.linear({.role = role, .outputs = {group}}, x), widths,
                   groups);
  };
  auto concat = [&](Value lhs, Value rhs) -> Value {
    return ConcatOp::create(b, b.rows(getWidth(lhs) + getWidth(rhs)), lhs, rhs,
                            b.site("regroup"));
  };
  SmallVector<Value> wide =
      project("in_proj_qkvz", {keys.getWidth(), keys.getWidth(),
                               values.getWidth(), values.getWidth()});
  SmallVector<Value> narrow = project("in_proj_ba", {heads.count, heads.count});
  return {concat(concat(wide[0], wide[1]), wide[2]), wide[3], narrow[0],
          narrow[1]};
}

Value rlx::buildBlock(GraphBuilder &b, const GatedDeltaSpec &spec, Value x) {
  Part keys{"linear_num_key_heads", spec.keyHeads, spec.keyDim};
  Part heads{"linear_num_value_heads", spec.heads};
  Part values{heads.name, spec.heads, spec.valueDim};
  auto project = [&](const char *role, Parts outputs) {
    return b.linear({.role = role, .outputs = std::move(outputs)}, x);
  };
  DeltaInputs in =
      spec.packed ? projectPacked(b, keys, values, heads, x)
                  : DeltaInputs{project("in_proj_qkv", {keys, keys, values}),
                                project("in_proj_z", {values}),
                                project("in_proj_b", {heads}),
                                project("in_proj_a", {heads})};
  SmallVector<Value> mixed =
      b.split(convolve(b, spec.conv, {keys, keys, values}, in.queryKeyValue),
              {keys.getWidth(), keys.getWidth(), values.getWidth()});

  Value decay = b.vector({"a_log", {spec.heads}, {heads}});
  Value dtBias = b.vector({"dt_bias", {spec.heads}, {heads}});
  Value state = addState(b, {spec.heads, spec.keyDim, spec.valueDim});
  auto delta = GatedDeltaOp::create(
      b, mixed[2].getType(), state.getType(), mixed[0], mixed[1], mixed[2],
      in.a, in.b, decay, dtBias, state, b.getBatch(), b.site("recurrence"));
  b.keep(delta.getNextState());
  Value normed =
      b.norm("out_norm", delta.getResult(),
             {getOutputNorm(b), spec.valueDim, {}, in.gate, Gating::After});
  return b.linear(
      {.role = "out_proj", .width = getWidth(x), .inputs = {values}}, normed);
}
