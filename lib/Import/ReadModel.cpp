//===- ReadModel.cpp - From a config to a model spec ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"
#include "ModelSpec.h"
#include "Rlx/Support/Limits.h"

using namespace rlx;

static Element readElement(Config &config) {
  Field dtype = config["dtype"];
  if (!dtype) {
    config.assume("The config names no dtype; bf16 is assumed.");
    return Element::BF16;
  }
  static constexpr Element elements[] = {Element::BF16, Element::F16,
                                         Element::F32};
  return elements[dtype.choice({"bfloat16", "float16", "float32"})];
}

static ActivationKind readActivation(Config &config) {
  using enum ActivationKind;
  // The names of transformers' ACT2FN.
  static constexpr std::pair<StringRef, ActivationKind> kinds[] = {
      {"silu", Silu},          {"swish", Silu},
      {"gelu", Gelu},          {"gelu_new", GeluTanh},
      {"gelu_fast", GeluTanh}, {"gelu_pytorch_tanh", GeluTanh},
      {"relu", Relu},          {"relu2", Relu2},
      {"sigmoid", Sigmoid}};
  return kinds[config["hidden_act"].choice(
                   llvm::to_vector(llvm::make_first_range(kinds)))]
      .second;
}

static AttentionSpec readAttention(Config &config, int64_t hidden) {
  AttentionSpec attention;
  attention.heads = config.dimension("num_attention_heads");
  Field kvHeads = config.nullable("num_key_value_heads");
  attention.kvHeads = config.record(
      "num_key_value_heads",
      kvHeads ? kvHeads.integer(1, limits::dimension) : attention.heads);
  if (attention.heads % attention.kvHeads != 0)
    config.written("num_key_value_heads")
        .fail(Twine(attention.kvHeads) + " does not divide the " +
              Twine(attention.heads) + " attention heads");

  Field headDim = config["head_dim"];
  attention.headDim =
      config.record("head_dim", headDim ? headDim.integer(1, limits::dimension)
                                        : hidden / attention.heads);
  Field culprit = headDim ? headDim : config["num_attention_heads"];
  if (attention.headDim == 0 || attention.headDim % 2 != 0)
    culprit.fail("gives heads of size " + Twine(attention.headDim) +
                 ", but RoPE needs an even size above 0");
  if (attention.heads * attention.headDim > limits::dimension)
    culprit.fail(Twine(attention.heads) + " heads of size " +
                 Twine(attention.headDim) + " are wider than the limit of " +
                 Twine(limits::dimension));

  bool bias = config["attention_bias"].booleanOr(false);
  attention.qkvBias = config["qkv_bias"].booleanOr(bias);
  attention.outputBias = bias;
  attention.qkNorm = config["use_qk_norm"].booleanOr(false);
  attention.rope = readRope(config);
  return attention;
}

/// Each layer's window.
static std::vector<std::optional<int64_t>> readWindows(Config &config,
                                                       int64_t layers) {
  std::optional<int64_t> window;
  if (!config["use_sliding_window"].booleanOr(true))
    config.written("sliding_window");
  else if (Field size = config.nullable("sliding_window"))
    window = size.integer(0, limits::context);
  if (window == 0)
    window.reset();

  std::vector<std::optional<int64_t>> windows(layers);
  Field types = config["layer_types"];
  if (types || !window)
    config.written("max_window_layers");
  if (types && std::ssize(types.items()) != layers) {
    types.expected("one entry for each of the " + Twine(layers) + " layers");
  } else if (types) {
    for (auto [slot, type] : llvm::zip_equal(windows, types.items())) {
      if (type.choice({"full_attention", "sliding_attention"}) == 0)
        continue;
      if (!window)
        type.fail("a sliding layer, but the model has no sliding_window");
      slot = window;
    }
  } else if (window) {
    Field first = config["max_window_layers"];
    for (int64_t layer = first ? first.integer(0, limits::dimension) : 0;
         layer < layers; ++layer)
      windows[layer] = window;
  }
  return windows;
}

static MlpSpec readMlp(Config &config, StringRef widthKey) {
  return {config.dimension(widthKey), readActivation(config),
          config["mlp_bias"].booleanOr(false)};
}

static MoeSpec readMoe(Config &config, int64_t hidden) {
  MoeSpec moe;
  moe.experts = config.dimension("num_experts", limits::experts);
  moe.topK = config.dimension("num_experts_per_tok", moe.experts);
  moe.expert = readMlp(config, "moe_intermediate_size");
  moe.normalize = config["norm_topk_prob"].booleanOr(false);
  if (moe.expert.width * hidden > limits::weightElements / (2 * moe.experts))
    config["num_experts"].fail("the experts of one layer have more than the "
                               "limit of " +
                               Twine(limits::weightElements) + " weights");
  return moe;
}

/// Whether each layer has experts.
static std::vector<bool> readSparseLayers(Config &config, int64_t layers) {
  std::vector<bool> sparse(layers);
  if (!config["num_experts"] && !config["num_experts_per_tok"])
    return sparse;
  Field stepField = config["decoder_sparse_step"];
  int64_t step = stepField ? stepField.integer(1, limits::layers) : 1;
  for (int64_t layer = step - 1; layer < layers; layer += step)
    sparse[layer] = true;
  for (const Field &item : config["mlp_only_layers"].items())
    if (int64_t layer = item.integer(0, limits::layers); layer < layers)
      sparse[layer] = false;
  return sparse;
}

ModelSpec rlx::readModel(Config &config) {
  ModelSpec model;
  model.hidden = config.dimension("hidden_size");
  model.vocab = config.dimension("vocab_size");
  model.element = readElement(config);
  model.normEpsilon = config["rms_norm_eps"].positiveNumber();
  model.tiedEmbeddings = config["tie_word_embeddings"].booleanOr(false);

  int64_t layers = config.dimension("num_hidden_layers", limits::layers);
  AttentionSpec attention = readAttention(config, model.hidden);
  std::vector<std::optional<int64_t>> windows = readWindows(config, layers);
  std::vector<bool> sparse = readSparseLayers(config, layers);

  // Each kind is read only if some layer has it, so only then required.
  BlockSpec dense, routed;
  config.written("intermediate_size");
  if (llvm::is_contained(sparse, false))
    dense = readMlp(config, "intermediate_size");
  if (llvm::is_contained(sparse, true))
    routed = readMoe(config, model.hidden);

  for (int64_t layer = 0; layer < layers; ++layer) {
    attention.window = windows[layer];
    model.layers.push_back({attention, sparse[layer] ? routed : dense});
  }
  return model;
}
