//===- ReadFeedForward.cpp - MLPs and experts -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include "llvm/ADT/StringSwitch.h"

using namespace rlx;

/// Takes the names of transformers' ACT2FN.
static std::optional<ActivationKind> findActivation(StringRef name) {
  return llvm::StringSwitch<std::optional<ActivationKind>>(name)
      .Case("swish", ActivationKind::Silu)
      .Case("swigluoai", ActivationKind::SwigluOai)
      .Case("linear", ActivationKind::Identity)
      .Cases({"gelu_new", "gelu_fast", "gelu_pytorch_tanh"},
             ActivationKind::GeluTanh)
      .Default(symbolizeActivationKind(name));
}

static ActivationSpec readActivation(Config &config, StringRef key,
                                     bool mayBeXielu) {
  // Only a type that has it can say where its scalars are.
  auto isXielu = [&](StringRef name) {
    return mayBeXielu && name == "xielu" &&
           config.getArchitecture().lookUp("modules", "ffn.act_positive");
  };
  Field name = config.choice(key, [&](StringRef name) {
    return findActivation(name) || isXielu(name);
  });
  ActivationSpec spec{.kind = findActivation(name.text()),
                      .isXielu = isXielu(name.text())};
  if (spec.kind == ActivationKind::Situ && key == "hidden_act" &&
      config["activation_situ_beta"]) {
    spec.limit = config["activation_situ_beta"].positiveNumber();
    spec.upLimit = config.positive("activation_situ_linear_beta").value_or(0);
  } else if (spec.kind == ActivationKind::Situ) {
    spec.kind.reset();
  }
  if (spec.kind == ActivationKind::SwigluOai) {
    spec.limit = config["swiglu_limit"].positiveNumber();
    spec.halves = config.flag("swiglu_halves");
  }
  if (!spec.kind && !spec.isXielu)
    spec.unknown = config.askOfValue(name, "activation");
  return spec;
}

ActivationSpec rlx::readActivation(Config &config, StringRef key) {
  return ::readActivation(config, key, /*mayBeXielu=*/false);
}

static MlpSpec readMlpOfWidth(Config &config, StringRef key, int64_t width) {
  // rlx.xielu has no operand for a gate.
  ActivationSpec activation =
      ::readActivation(config, "hidden_act",
                       /*mayBeXielu=*/!config["mlp_gated"].booleanOr(true));
  bool isGated = config["mlp_gated"].booleanOr(
      !config.isGeneric() || activation.kind != ActivationKind::Relu2);
  if (!isGated && !config["mlp_gated"])
    config.assume("MLPs with relu2 are taken to have no gate.");
  if (Field limit = config["activation_limit"];
      !isOff(limit) && !activation.limit) {
    activation.limit = limit.positiveNumber();
    activation.lateLimit = isGated && config.flag("activation_limit_is_late");
  }
  return {key,
          width,
          activation,
          isGated,
          config.flag("mlp_packed"),
          config.flag("mlp_bias")};
}

static MlpSpec readPlainMlp(Config &config, int64_t hidden) {
  StringRef key = "intermediate_size";
  int64_t ratio = config.count("mlp_ratio");
  if (config.isGuessed() && !ratio && !config[key] &&
      config.findLookalikes(key).empty()) {
    config.ask(QuestionKind::Key, key,
               "No key gives the width of the MLPs, so they are taken to be "
               "as in GPT-2: four times the hidden size, with no gate.");
    MlpSpec mlp = readMlpOfWidth(
        config, key,
        config.record(key, config.multiply("hidden_size", hidden, 4)));
    mlp.gated = false;
    return mlp;
  }
  return readMlpOfWidth(
      config, key,
      ratio ? config.dimensionOr(key,
                                 config.multiply("hidden_size", hidden, ratio))
            : config.dimension(key));
}

MlpSpec rlx::readMlp(Config &config, int64_t hidden) {
  MlpSpec mlp = readPlainMlp(config, hidden);
  mlp.innerNorm = config.flag("mlp_inner_norm");
  mlp.gateFactor = config.positive("mlp_gate_multiplier").value_or(1);
  mlp.adapterRank = config.count("mlp_adapter_rank");
  Field share = config["activation_sparsity"];
  mlp.sparsity = isOff(share) ? 0 : share.positiveNumber();
  if (mlp.sparsity >= 1)
    share.expected("a share below 1");
  return mlp;
}

static void readRouting(Config &config, MoeSpec &moe) {
  auto readRule = [&](StringRef key, ArrayRef<StringRef> names) {
    auto isKnown = [&](StringRef name) {
      return llvm::is_contained(names, name);
    };
    Field rule = config.choice(key, isKnown);
    if (rule && !isKnown(rule.text()))
      moe.unknownRouting = config.askOfValue(rule, "routing rule");
    return rule.textOr("");
  };
  StringRef method =
      readRule("topk_method", {"greedy", "group_limited_greedy", "noaux_tc"});
  moe.scoring = symbolizeScoring(
                    readRule("scoring_func", {"softmax", "sigmoid",
                                              "sqrtsoftplus", "sparsemixer"}))
                    .value_or(Scoring::Softmax);
  moe.normalize = config.flag("norm_topk_prob");
  moe.routerBias = config.flag("router_bias");
  moe.factor = config.positive("routed_scaling_factor").value_or(1);
  moe.weighsInput = config.flag("router_weighs_input");

  if (Field cap = config["router_logit_softcapping"]; !isOff(cap))
    moe.logitCap = cap.positiveNumber();
  if (moe.scoring == Scoring::SparseMixer) {
    moe.margin = 2 * config["router_jitter_noise"].number();
    return;
  }

  moe.hashed = config.flag("hash_routing");
  moe.choiceBias =
      !moe.hashed && (config.flag("use_routing_bias") || method == "noaux_tc");
  moe.choiceBiasIsParameter = config.flag("routing_bias_is_parameter");
  int64_t groups = config.count("n_group");
  int64_t topGroups = std::max<int64_t>(config.count("topk_group"), 1);
  if (method == "greedy" || groups <= 1)
    return;
  config.requireDivisor("n_group", groups, moe.experts, "experts");
  if (topGroups > groups)
    config.fail("topk_group",
                "expected from 1 to the " + Twine(groups) + " groups");
  moe.groups = groups;
  moe.topGroups = topGroups;
  moe.groupPairs = config.flag("groups_score_pairs");
}

MoeSpec rlx::readMoe(Config &config) {
  MoeSpec moe;
  moe.experts = config.dimension("num_experts", limits::experts);
  moe.zeroExperts = config.count("zero_experts", limits::experts);
  moe.topK =
      config.dimension("num_experts_per_tok", moe.experts + moe.zeroExperts);
  // Where every layer has experts, their width often goes by the plain name.
  StringRef key = config["moe_intermediate_size"] ||
                          !config["intermediate_size"] ||
                          !config.flag("experts_take_intermediate_size")
                      ? "moe_intermediate_size"
                      : "intermediate_size";
  moe.expert = readMlpOfWidth(config, key, config.dimension(key));
  moe.expert.bias = config.flag("expert_bias");
  readRouting(config, moe);
  moe.latentWidth = config.count("moe_latent_size");
  if (moe.latentWidth) {
    config.record("moe_latent_size", moe.latentWidth);
    moe.latentBias = config.flag("mlp_bias");
    moe.latentNorm = config.flag("latent_moe_use_norm");
  }
  moe.outputBias = config.flag("moe_output_bias");

  int64_t sharedCount = config.count("n_shared_experts");
  int64_t sharedWidth = config.count("shared_expert_intermediate_size");
  if (sharedWidth == 0)
    sharedWidth =
        config.multiply("n_shared_experts", sharedCount, moe.expert.width);
  if (sharedWidth > 0) {
    key = "shared_expert_intermediate_size";
    config.enterBlock("shared");
    moe.shared = readMlpOfWidth(config, key, config.record(key, sharedWidth));
    moe.sharedGate = config.flag("shared_expert_gate");
  }
  return moe;
}

std::vector<bool> rlx::readSparseLayers(Config &config,
                                        ArrayRef<LayerType> types) {
  int64_t layers = std::ssize(types);
  int64_t step = std::max<int64_t>(config.count("decoder_sparse_step"), 1);
  int64_t period = std::max<int64_t>(config.count("expert_layer_period"), 1);
  int64_t offset = config.count("expert_layer_offset");
  int64_t firstSparse = config.count("first_k_dense_replace");
  std::vector<bool> sparse(layers);
  for (int64_t layer = firstSparse; layer < layers; ++layer)
    sparse[layer] = (layer + 1) % step == 0 && layer % period == offset;

  auto setListed = [&](const Field &list, bool value) {
    for (const Field &item : list.items())
      if (int64_t layer = item.integer(0, limits::layers); layer < layers)
        sparse[layer] = value;
  };
  if (Field listed = config["moe_layers"]) {
    sparse.assign(layers, false);
    setListed(listed, true);
  }
  setListed(config["mlp_only_layers"], false);
  for (auto [slot, type] : llvm::zip_equal(sparse, types)) {
    config.enterLayer(type.scope);
    slot = config["layer_has_experts"].booleanOr(slot);
  }
  config.enterLayer(std::nullopt);
  for (auto [slot, type] :
       llvm::zip(sparse, config.perLayer("mlp_layer_types", layers)))
    slot = translateKind(config, type.text()) != "dense";

  // A period, or a flag for each layer.
  if (Field frequency = config["moe_layer_freq"]; frequency.isList())
    for (auto [slot, item] :
         llvm::zip(sparse, config.perLayer("moe_layer_freq", layers)))
      slot = item.integer(0, 1) == 1;
  else if (frequency)
    for (auto [layer, slot] : llvm::enumerate(sparse))
      slot = slot && layer % frequency.integer(1, limits::layers) == 0;

  // It stays in the config of a model in which no layer is dense.
  config.written("intermediate_size");
  int64_t fewest = std::max<int64_t>(config.count("fewest_experts"), 1);
  // With a top-k but no count, reading the experts names the missing key.
  bool hasExperts = config["num_experts"]
                        ? config.count("num_experts", limits::experts) >= fewest
                        : config.count("num_experts_per_tok") > 0;
  if (!config["enable_moe_block"].booleanOr(true) || !hasExperts)
    sparse.assign(layers, false);
  return sparse;
}
