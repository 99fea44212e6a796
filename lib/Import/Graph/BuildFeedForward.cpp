//===- BuildFeedForward.cpp - MLPs and experts ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace rlx;

/// How many deviations above its mean a normal variable stays with this chance.
static double getNormalQuantile(double chance) {
  double low = -10, high = 10;
  // Few enough steps that C libraries agree on each.
  for (int step = 0; step < 32; ++step) {
    double middle = (low + high) / 2;
    (std::erfc(-middle / std::numbers::sqrt2) / 2 < chance ? low : high) =
        middle;
  }
  return low;
}

/// Each role starts with `prefix`.
static Value buildMlp(GraphBuilder &b, const std::string &prefix,
                      const MlpSpec &spec, Value x) {
  Part inner{spec.widthKey, spec.width};
  auto project = [&](const char *role, Parts outputs) {
    return b.linear({.role = prefix + role,
                     .outputs = std::move(outputs),
                     .bias = spec.bias,
                     .adapterRank = spec.adapterRank},
                    x);
  };
  Value input = !spec.gated   ? project("up", {inner})
                : spec.packed ? project("gate_up", {inner, inner})
                              : project("gate", {inner});
  Value up = spec.gated && !spec.packed ? project("up", {inner}) : Value();
  input = b.scale(prefix + "gate_scale", input, spec.gateFactor);
  if (spec.sparsity > 0)
    input = SparsifyOp::create(b, input.getType(), input,
                               getNormalQuantile(spec.sparsity),
                               /*ranks=*/nullptr, b.site("sparsify"));
  Value active =
      b.activate(prefix + "act", spec.activation, input, up, spec.width);
  if (spec.innerNorm)
    active = b.norm("inner_norm", active, {.parts = {inner}});
  return b.linear({.role = prefix + "down",
                   .width = getWidth(x),
                   .inputs = {inner},
                   .bias = spec.bias},
                  active);
}

Value rlx::buildBlock(GraphBuilder &b, const MlpSpec &spec, Value x) {
  return buildMlp(b, "", spec, x);
}

namespace {
/// The experts that each row chose.
struct Choices {
  Value weights, ids;
};
} // namespace

static Choices route(GraphBuilder &b, const MoeSpec &spec, Value x,
                     Value expertScales = {}) {
  int64_t choices = spec.experts + spec.zeroExperts;
  Value logits = b.linear({.role = "router",
                           .width = choices,
                           .bias = spec.routerBias,
                           .kind = ModuleKind::Router,
                           .result = Element::F32},
                          x);
  if (spec.logitCap)
    logits = SoftcapOp::create(b, logits.getType(), logits,
                               APFloat(*spec.logitCap), b.site("router_cap"));
  Value bias = spec.choiceBias
                   ? b.vector({.role = "choice_bias",
                               .shape = {choices},
                               .isBuffer = !spec.choiceBiasIsParameter})
                   : Value();
  Type weights = b.rows(spec.topK, Element::F32);
  Type ids = b.rows(spec.topK, Element::I32);
  if (spec.unknownRouting) {
    ValueRange results = b.opaque("top_k", *spec.unknownRouting, {weights, ids},
                                  {logits, bias, expertScales});
    return {results[0], results[1]};
  }
  if (spec.hashed) {
    Value table = b.vector({.role = "hash_table",
                            .shape = {b.getModel().vocab, spec.topK},
                            .isBuffer = true,
                            .element = Element::I32});
    auto fixed = HashRouteOp::create(b, weights, ids, spec.scoring, logits,
                                     b.getTokens(), table, spec.factor,
                                     b.site("hash_route"));
    return {fixed.getWeights(), fixed.getIds()};
  }
  bool isGrouped = spec.groups > 1;
  auto best = dropZeros(
      TopKOp::create(b, weights, ids, spec.scoring, logits, bias, expertScales,
                     spec.normalize, isGrouped ? b.size(spec.groups) : nullptr,
                     isGrouped ? b.size(spec.topGroups) : nullptr,
                     spec.factor == 1 ? nullptr : b.number(spec.factor),
                     b.site("top_k"), spec.groupPairs, spec.margin),
      {"margin"});
  return {best.getWeights(), best.getIds()};
}

static Value runExperts(GraphBuilder &b, const MoeSpec &spec, Choices routes,
                        Value x) {
  const MlpSpec &expert = spec.expert;
  Part inner{expert.widthKey, expert.width};
  Parts outputs(expert.gated ? 2 : 1, inner);
  if (expert.activation.kind == ActivationKind::SwigluOai &&
      !expert.activation.halves)
    outputs = {{inner.name, inner.count, 2}};
  auto [weights, ids] = routes;
  Value up = b.expertLinear(
      {.role = "experts_up", .outputs = outputs, .bias = expert.bias}, x, spec,
      ids, spec.weighsInput ? weights : Value());
  Value down = b.expertLinear(
      {.role = "experts_down",
       .width = getWidth(x),
       .inputs = {inner},
       .bias = expert.bias},
      b.activate("experts_act", expert.activation, up, Value(), expert.width),
      spec, ids);
  return BlendOp::create(b, x.getType(), down,
                         spec.weighsInput ? Value() : weights, b.site("blend"));
}

Value rlx::buildBlock(GraphBuilder &b, const MoeSpec &spec, Value x) {
  auto project = [&](const char *role, int64_t width, Value input) {
    return spec.latentWidth
               ? b.linear(
                     {.role = role, .width = width, .bias = spec.latentBias},
                     input)
               : input;
  };
  Choices routes = route(b, spec, x);
  Value routed =
      runExperts(b, spec, routes, project("latent_in", spec.latentWidth, x));
  if (spec.latentNorm)
    routed = b.norm("latent_norm", routed);
  routed = project("latent_out", getWidth(x), routed);
  if (spec.zeroExperts)
    routed = b.add("zero_add", routed,
                   ZeroExpertsOp::create(b, x.getType(), x, routes.weights,
                                         routes.ids, spec.experts,
                                         b.site("zero_experts")));
  if (spec.outputBias)
    routed = BiasOp::create(b, x.getType(), routed,
                            b.vector({"bias", {getWidth(x)}}), b.site("bias"));
  if (!spec.shared)
    return routed;

  Value shared = buildMlp(b, "shared_", *spec.shared, x);
  if (spec.sharedGate)
    shared = b.activate(
        "shared_weigh", {ActivationKind::Sigmoid},
        b.linear(
            {.role = "shared_router", .width = 1, .kind = ModuleKind::Router},
            x),
        shared, getWidth(x));
  return b.add("shared_add", routed, shared);
}

Value rlx::buildBlock(GraphBuilder &b, const MlpAndMoeSpec &spec, Value x) {
  // The experts start from the stream itself, not from the MLP's norm of it.
  auto norm = x.getDefiningOp<NormOp>();
  Value stream = norm ? norm.getInput() : x;
  Value dense = b.norm("branch_norm", buildMlp(b, "", spec.mlp, x));

  b.enter("moe");
  NormSpec unweighted = b.getModel().norm;
  unweighted.weighted = false;
  Value routerInput = b.norm("router_norm", stream, {unweighted});
  routerInput = b.scale("router_scale", routerInput, 1 / std::sqrt(getWidth(x)),
                        b.vector({"router_scale", {getWidth(x)}}));
  Choices routes = route(b, spec.moe, routerInput,
                         b.vector({"expert_scales", {spec.moe.experts}}));
  Value routed = b.norm(
      "branch_norm", runExperts(b, spec.moe, routes, b.norm("norm", stream)));

  b.enter("ffn");
  return b.add("branch_add", dense, routed);
}

Value rlx::buildBlock(GraphBuilder &b, const LayerEmbeddingSpec &spec,
                      Value x) {
  Value embedding = b.layerEmbeddings[b.getLayer()];
  int64_t width = getWidth(embedding);
  return b.linear({"proj", getWidth(x)},
                  b.activate("act", spec.activation,
                             b.linear({"gate", width}, x), embedding, width));
}
