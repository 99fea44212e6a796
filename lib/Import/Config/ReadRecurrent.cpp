//===- ReadRecurrent.cpp - Layers that keep a state -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

using namespace rlx;

static ConvSpec readConv(Config &config, StringRef sizeKey, bool bias) {
  ConvSpec conv{config.record(sizeKey, config[sizeKey].integer(
                                           2, limits::convolutionWidth)),
                bias};
  StringRef key =
      config["mamba_hidden_act"] ? "mamba_hidden_act" : "hidden_act";
  conv.activation = readActivation(config, key);
  // These have no form without a gate.
  if (conv.activation.kind == ActivationKind::Situ ||
      conv.activation.kind == ActivationKind::SwigluOai)
    conv.activation = {.unknown = config.askOfValue(config[key], "activation")};
  return conv;
}

static ConvSpec readMambaConv(Config &config) {
  return readConv(config, "mamba_d_conv",
                  config["mamba_conv_bias"].booleanOr(true));
}

static int64_t readInnerWidth(Config &config, int64_t hidden) {
  Field expand = config["mamba_expand"];
  if (config["mamba_inner_size"])
    return config.dimension("mamba_inner_size");
  // With no MLPs, the plain name is free for it.
  if (config.isGeneric() && isPurelyRecurrent(config) &&
      config["intermediate_size"])
    return config.dimension("intermediate_size");
  double width = expand.positiveNumber() * static_cast<double>(hidden);
  if (width >= 1 && width <= limits::dimension)
    return config.record("mamba_inner_size", static_cast<int64_t>(width));
  expand.expected("a factor that gives a width from 1 to " +
                  Twine(limits::dimension));
  return 1;
}

static double readOutputEpsilon(Config &config) {
  return config["recurrent_norm_eps"]
      .orElse(config["rms_norm_eps"])
      .positiveNumber();
}

static Mamba1Spec readMamba1(Config &config, int64_t hidden) {
  Mamba1Spec spec;
  spec.width = readInnerWidth(config, hidden);
  spec.stateSize = config.dimension("mamba_d_state");
  spec.dtRank =
      config.dimensionOr("mamba_dt_rank", llvm::divideCeil(hidden, 16));
  spec.conv = readMambaConv(config);
  spec.bias = config.flag("mamba_proj_bias");
  if (Field form = config["mamba_inner_norm"])
    spec.innerNorm = {NormKind::Rms,
                      config["mamba_inner_norm_eps"].positiveNumber(),
                      form.choice({"unweighted", "weighted"}) == 1};
  return spec;
}

static Mamba2Spec readMamba2(Config &config, int64_t hidden) {
  Mamba2Spec spec;
  Field headDim = config["mamba_d_head"];
  if (headDim.isNumber() && config["mamba_n_heads"]) {
    config.written("mamba_expand");
    spec.heads = config.dimension("mamba_n_heads");
    spec.headDim = config.dimension("mamba_d_head");
    config.multiply("mamba_d_head", spec.heads, spec.headDim);
  } else {
    StringRef given = headDim.isNumber() ? "mamba_d_head" : "mamba_n_heads";
    int64_t width = readInnerWidth(config, hidden);
    int64_t size = config.dimension(given);
    config.requireDivisor(given, size, width, "inner channels");
    int64_t other = std::max<int64_t>(width / size, 1);
    spec.heads =
        config.record("mamba_n_heads", headDim.isNumber() ? other : size);
    spec.headDim =
        config.record("mamba_d_head", headDim.isNumber() ? size : other);
  }
  spec.stateSize = config.dimension("mamba_d_state");
  spec.groups = config.dimensionOr("mamba_n_groups", 1);
  config.requireDivisor("mamba_n_groups", spec.groups, spec.heads,
                        "Mamba heads");
  config.multiply("mamba_d_state", spec.groups, spec.stateSize);
  spec.conv = readMambaConv(config);
  spec.bias = config.flag("mamba_proj_bias");
  spec.outputBias = config["mamba_output_bias"].booleanOr(spec.bias);
  if (Field gating = config["mamba_gating"])
    spec.gating = static_cast<Gating>(
        gating.choice({"no_norm", "before_norm", "after_norm"}));
  spec.normPerGroup = config.flag("mamba_norm_per_group");
  spec.epsilon = readOutputEpsilon(config);
  Field factors = config["mamba_multipliers"];
  for (const Field &factor : factors.items())
    spec.factors.push_back(factor.number());
  if (factors && spec.factors.size() != 5)
    factors.expected("five factors: for the gate, the input, B, C and dt");
  if (llvm::all_of(spec.factors, [](double factor) { return factor == 1; }))
    spec.factors.clear();

  // The usual limits, 0 and infinity, clamp nothing.
  if (std::vector<Field> limit = config["time_step_limit"].items();
      limit.size() == 2) {
    if (limit[0].number() > 0)
      spec.dtMin = limit[0].number();
    if (limit[1].isFinite())
      spec.dtMax = limit[1].number();
  }
  if (std::optional<double> least = config.positive("mamba_dt_min"))
    spec.dtMin = least;
  return spec;
}

static GatedDeltaSpec readGatedDelta(Config &config) {
  GatedDeltaSpec spec;
  spec.heads = config.dimension("linear_num_value_heads");
  spec.keyHeads = config.dimension("linear_num_key_heads");
  spec.keyDim = config.dimension("linear_key_head_dim");
  spec.valueDim = config.dimension("linear_value_head_dim");
  config.requireDivisor("linear_num_key_heads", spec.keyHeads, spec.heads,
                        "value heads");
  config.multiply("linear_value_head_dim", spec.heads,
                  std::max(spec.keyDim, spec.valueDim));
  spec.conv = readConv(config, "linear_conv_kernel_dim", /*bias=*/false);
  using Form = GatedDeltaSpec::Form;
  if (config.flag("linear_packed_by_head"))
    spec.form = Form::Packed;
  if (config.flag("linear_separate_projections"))
    spec.form = Form::Separate;
  if (config.flag("linear_channel_decay"))
    spec.form = Form::Kimi;
  spec.lowRankGate = config.flag("linear_low_rank_gate");
  spec.negativeEigenvalues = config.flag("linear_allow_neg_eigval");
  Field bound = config["linear_lower_bound"];
  spec.lowerBound = bound ? bound.number() : 0;
  if (bound && spec.lowerBound >= 0)
    bound.expected("a negative number");
  spec.epsilon = readOutputEpsilon(config);
  return spec;
}

static LightningSpec readLightning(Config &config, int64_t hidden) {
  int64_t heads = config.dimension("num_attention_heads");
  int64_t headDim =
      config.dimensionOr("head_dim", std::max<int64_t>(hidden / heads, 1));
  config.multiply("head_dim", heads, headDim);
  return {heads, headDim, config["lightning_rate"].number(),
          readActivation(config, "hidden_act")};
}

std::optional<BlockSpec> rlx::readRecurrent(Config &config, int64_t hidden) {
  if (config["lightning_rate"])
    return readLightning(config, hidden);
  if (Field size = config["short_conv_size"])
    return ShortConvSpec{
        {config.record("short_conv_size",
                       size.integer(2, limits::convolutionWidth)),
         config.flag("short_conv_bias"),
         {ActivationKind::Identity}}};
  if (config["linear_num_value_heads"])
    return readGatedDelta(config);
  if (!config["mamba_d_state"])
    return std::nullopt;
  if (config["mamba_n_heads"] || config["mamba_d_head"])
    return readMamba2(config, hidden);
  return readMamba1(config, hidden);
}
