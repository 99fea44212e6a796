//===- BuildRecurrent.cpp - Layers that keep a state ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;

static Value convolve(GraphBuilder &b, const ConvSpec &spec,
                      const Parts &channels, Value input,
                      const std::string &role = "conv") {
  int64_t width = getWidth(input);
  Value weight = b.vector({role, {width, spec.kernelSize}, channels, "weight"});
  Value bias =
      spec.bias ? b.vector({role, {width}, channels, "bias"}) : Value();
  Value state = b.addArgument(b.getType<StateType>(
      ArrayRef<int64_t>{width, spec.kernelSize - 1}, getFormat(input)));
  auto conv =
      ConvOp::create(b, input.getType(), state.getType(),
                     spec.activation.kind.value_or(ActivationKind::Silu), input,
                     weight, bias, state, b.getBatch(), b.site(role));
  b.keep(conv.getNextState());
  return spec.activation.kind ? conv.getResult()
                              : b.activate("conv_act", spec.activation,
                                           conv.getResult(), Value(), width);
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
  Value state = b.addState({spec.width, 1, spec.stateSize});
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

/// The gate, the input of the convolution, and dt.
static SmallVector<Value> projectMamba2(GraphBuilder &b, const Mamba2Spec &spec,
                                        const Parts &parts, Value x) {
  Value all =
      b.linear({.role = "in_proj", .outputs = parts, .bias = spec.bias}, x);
  auto widths = llvm::map_to_vector(parts, std::mem_fn(&Part::getWidth));
  if (spec.factors.empty())
    return b.split(all,
                   {widths[0], widths[1] + widths[2] + widths[3], widths[4]});
  SmallVector<Value> pieces = b.split(all, widths);
  for (auto [piece, factor] : llvm::zip_equal(pieces, spec.factors))
    piece = b.scale("part_scale", piece, factor);
  return {pieces.front(), b.concat("regroup", ArrayRef(pieces).slice(1, 3)),
          pieces.back()};
}

Value rlx::buildBlock(GraphBuilder &b, const Mamba2Spec &spec, Value x) {
  Part heads{"mamba_n_heads", spec.heads};
  Part channels{heads.name, spec.heads, spec.headDim};
  Part groups{"mamba_n_groups", spec.groups, spec.stateSize,
              Remainder::Replicate};
  int64_t width = channels.getWidth();
  SmallVector<Value> inner =
      projectMamba2(b, spec, {channels, channels, groups, groups, heads}, x);
  SmallVector<Value> mixed =
      b.split(convolve(b, spec.conv, {channels, groups, groups}, inner[1]),
              {width, groups.getWidth(), groups.getWidth()});

  Value decay = b.vector({"a_log", {spec.heads}, {heads}});
  Value skip = b.vector({"d", {spec.heads}, {heads}});
  Value dtBias = b.vector({"dt_bias", {spec.heads}, {heads}});
  Value state = b.addState({spec.heads, spec.headDim, spec.stateSize});
  auto ssm = SsmOp::create(b, mixed[0].getType(), state.getType(), mixed[0],
                           inner[2], mixed[1], mixed[2], decay, skip, dtBias,
                           state, b.getBatch(), b.number(spec.dtMin),
                           b.number(spec.dtMax), b.site("ssm"));
  b.keep(ssm.getNextState());
  // The norm has a plain weight, whatever the model's has.
  Value gated =
      spec.gating == Gating::None
          ? b.activate("gate", {ActivationKind::Silu}, inner[0],
                       ssm.getResult(), width)
          : b.norm("out_norm", ssm.getResult(),
                   {NormSpec{.epsilon = spec.epsilon},
                    spec.normPerGroup ? std::optional(width / spec.groups)
                                      : std::nullopt,
                    {channels},
                    inner[0],
                    spec.gating});
  return b.linear({.role = "out_proj",
                   .width = getWidth(x),
                   .inputs = {channels},
                   .bias = spec.outputBias},
                  gated);
}

using Form = GatedDeltaSpec::Form;

namespace {
struct DeltaInputs {
  /// The query, key and value, after their convolution.
  SmallVector<Value> mixed;
  Value gate, b, a;
};

struct DeltaBuilder {
  Value project(const char *role, Parts outputs, Value input) const {
    return b.linear({.role = role, .outputs = std::move(outputs)}, input);
  }
  SmallVector<Value> convolveAll(Value input) const {
    return b.split(convolve(b, spec.conv, {keys, keys, values}, input),
                   {keys.getWidth(), keys.getWidth(), values.getWidth()});
  }
  DeltaInputs projectFused() const;
  DeltaInputs projectPacked() const;
  DeltaInputs projectSeparately() const;

  GraphBuilder &b;
  const GatedDeltaSpec &spec;
  Value x;
  Part keys{"linear_num_key_heads", spec.keyHeads, spec.keyDim};
  Part heads{"linear_num_value_heads", spec.heads};
  Part values{heads.name, spec.heads, spec.valueDim};
  Part decays{heads.name, spec.heads,
              spec.form == Form::Kimi ? spec.keyDim : 1};
};
} // namespace

DeltaInputs DeltaBuilder::projectFused() const {
  Value all = project("in_proj_qkv", {keys, keys, values}, x);
  DeltaInputs in{{},
                 project("in_proj_z", {values}, x),
                 project("in_proj_b", {heads}, x),
                 project("in_proj_a", {heads}, x)};
  in.mixed = convolveAll(all);
  return in;
}

DeltaInputs DeltaBuilder::projectPacked() const {
  auto projectGroups = [&](const char *role, ArrayRef<int64_t> widths) {
    Part group{keys.name, keys.count, llvm::sum_of(widths) / keys.count};
    return b.split(project(role, {group}, x), widths, keys.count);
  };
  SmallVector<Value> wide =
      projectGroups("in_proj_qkvz", {keys.getWidth(), keys.getWidth(),
                                     values.getWidth(), values.getWidth()});
  SmallVector<Value> narrow =
      projectGroups("in_proj_ba", {heads.count, heads.count});
  return {convolveAll(b.concat("regroup", ArrayRef(wide).drop_back())), wide[3],
          narrow[0], narrow[1]};
}

DeltaInputs DeltaBuilder::projectSeparately() const {
  DeltaInputs in;
  for (auto [role, part] : {std::pair("q", keys), {"k", keys}, {"v", values}})
    in.mixed.push_back(convolve(b, spec.conv, {part}, project(role, {part}, x),
                                std::string(role) + "_conv"));
  in.gate = spec.lowRankGate
                ? project("g_b", {values}, b.linear({"g_a", spec.valueDim}, x))
                : project("g", {values}, x);
  in.b = project("b", {heads}, x);
  in.a = spec.form == Form::Kimi
             ? project("f_b", {decays}, b.linear({"f_a", spec.keyDim}, x))
             : project("a", {heads}, x);
  return in;
}

Value rlx::buildBlock(GraphBuilder &b, const GatedDeltaSpec &spec, Value x) {
  DeltaBuilder parts{b, spec, x};
  DeltaInputs in = spec.form == Form::Fused    ? parts.projectFused()
                   : spec.form == Form::Packed ? parts.projectPacked()
                                               : parts.projectSeparately();
  Value decay = b.vector({"a_log", {spec.heads}, {parts.heads}});
  Value dtBias =
      b.vector({"dt_bias", {parts.decays.getWidth()}, {parts.decays}});
  Value state = b.addState({spec.heads, spec.keyDim, spec.valueDim});
  auto delta =
      dropZeros(GatedDeltaOp::create(b, in.mixed[2].getType(), state.getType(),
                                     in.mixed[0], in.mixed[1], in.mixed[2],
                                     in.a, in.b, decay, dtBias, state,
                                     b.getBatch(), b.site("recurrence"),
                                     spec.lowerBound, spec.negativeEigenvalues),
                {"lower_bound"});
  b.keep(delta.getNextState());
  Value normed =
      b.norm("out_norm", delta.getResult(),
             {NormSpec{.epsilon = spec.epsilon},
              spec.valueDim,
              {},
              in.gate,
              spec.form == Form::Kimi ? Gating::SigmoidAfter : Gating::After});
  return b.linear(
      {.role = "out_proj", .width = getWidth(x), .inputs = {parts.values}},
      normed);
}

Value rlx::buildBlock(GraphBuilder &b, const LightningSpec &spec, Value x) {
  // The modelling code gives this norm no epsilon of the config's.
  constexpr double epsilon = 1e-6;
  Part heads = queryHeads(spec.heads, spec.headDim);
  int64_t width = heads.getWidth();
  Value all = b.linear(
      {.role = "qkv", .outputs = {queryHeads(spec.heads, 3 * spec.headDim)}},
      x);
  SmallVector<Value> in =
      b.split(b.activate("act", spec.activation, all, Value(), 3 * width),
              {width, width, width}, spec.heads);
  Value state = b.addState({spec.heads, spec.headDim, spec.headDim});
  auto attention = LightningAttentionOp::create(
      b, b.rows(width), state.getType(), in[0], in[1], in[2], state,
      b.getBatch(), spec.rate, spec.heads, b.site("recurrence"));
  b.keep(attention.getNextState());
  Value normed = b.norm("out_norm", attention.getResult(),
                        {NormSpec{.epsilon = epsilon},
                         std::nullopt,
                         {heads},
                         b.linear({.role = "g", .outputs = {heads}}, x),
                         Gating::SigmoidAfter});
  return b.linear({.role = "out_proj", .width = getWidth(x), .inputs = {heads}},
                  normed);
}

Value rlx::buildBlock(GraphBuilder &b, const ShortConvSpec &spec, Value x) {
  int64_t width = getWidth(x);
  Part channels{"hidden_size", width};
  auto gate = [&](StringRef role, Value factor, Value input) {
    return b.activate(role, {ActivationKind::Identity}, factor, input, width);
  };
  SmallVector<Value> in =
      b.split(b.linear({.role = "in_proj",
                        .outputs = {channels, channels, channels},
                        .bias = spec.conv.bias},
                       x),
              {width, width, width});
  Value mixed =
      convolve(b, spec.conv, {channels}, gate("in_gate", in[0], in[2]));
  return b.linear({.role = "out_proj",
                   .width = width,
                   .inputs = {channels},
                   .bias = spec.conv.bias},
                  gate("out_gate", in[1], mixed));
}
