//===- ReadModel.cpp - What a whole decoder has once ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include <cmath>

using namespace rlx;

static Element readElement(Config &config, const Field &dtype) {
  auto element = llvm::StringSwitch<std::optional<Element>>(dtype.text())
                     .Case("bfloat16", Element::BF16)
                     .Case("float16", Element::F16)
                     .Case("float32", Element::F32)
                     .Default(std::nullopt);
  if (!element)
    config.askOfValue(dtype, "dtype", "is taken to be bf16");
  return element.value_or(Element::BF16);
}

static void readElements(Config &config, ModelSpec &model,
                         std::optional<Element> stored) {
  // The text config's type wins, but the wrapper's may be unknown too.
  for (StringRef key : {"dtype", "torch_dtype"})
    if (Field dtype = config.getOuter()[key]; dtype.isText())
      readElement(config, dtype);
  if (Field dtype = config.inherited("dtype")) {
    model.element = readElement(config, dtype);
  } else if (stored) {
    model.element = *stored;
    config.assume(
        "The config names no dtype, so the dtype of its tensors is used.");
  } else {
    config.assume("The config names no dtype; bf16 is assumed.");
  }
  if (Field dtype = config["mamba_ssm_dtype"])
    model.stateElement =
        dtype.text() == "auto" ? model.element : readElement(config, dtype);
}

static void readNorms(Config &config, ModelSpec &model) {
  model.norm.kind =
      config["rms_norm"].booleanOr(true) ? NormKind::Rms : NormKind::Layer;
  model.norm.epsilon = config["rms_norm_eps"].positiveNumber();
  model.norm.weighted = config["norm_weighted"].booleanOr(true);
  model.norm.unitOffset = config.flag("norm_unit_offset");
  model.norm.bias =
      config["norm_bias"].booleanOr(model.norm.kind == NormKind::Layer);
}

static NgramSpec readNgrams(Config &config, const ModelSpec &model) {
  constexpr int64_t most = 64;
  StringRef key = "ngram_modulus";
  NgramSpec spec{config["emb_neighbor_num"].integer(2, most),
                 config["emb_split_num"].integer(1, most),
                 config.dimension(key),
                 config["ngram_boundary"].integer(-1, limits::dimension)};
  config.requireDivisor("emb_split_num",
                        (spec.longest - 1) * spec.tablesPerLength, model.hidden,
                        "hidden values among the n-gram tables");
  return spec;
}

static void readEmbedding(Config &config, ModelSpec &model) {
  model.vocab = config.dimension("vocab_size");
  if (int64_t multiple = config.count("pad_vocab_size_multiple"))
    model.vocab =
        config.record("vocab_size", llvm::alignTo(model.vocab, multiple));
  model.embeddingRows = model.vocab + config.count("extra_embedding_rows");
  model.embeddingWidth = config["embedding_width"]
                             ? config.dimension("embedding_width")
                             : model.hidden;
  model.embeddingFactor =
      config.flag("scale_embeddings")
          ? std::sqrt(model.hidden)
          : config.positive("embedding_multiplier").value_or(1);
  model.embeddingNorm = config.flag("embedding_norm");
  if (config["ngram_modulus"])
    model.ngrams = readNgrams(config, model);

  if (config["max_position_embeddings"])
    config.dimension("max_position_embeddings", limits::context);
  StringRef positions = config["position_embedding_type"].textOr("");
  model.positionOffset = config.count("position_offset");
  model.sinusoidalPositions = positions == "sinusoidal" && !config.isGeneric();
  if (positions == "learned")
    model.learnedPositions =
        config.dimension("max_position_embeddings") + model.positionOffset;
  if (config.count("hidden_size_per_layer_input")) {
    model.layerEmbeddingWidth = config.dimension("hidden_size_per_layer_input");
    model.layerEmbeddingVocab = config.dimension("vocab_size_per_layer_input");
  }
}

static void readHead(Config &config, ModelSpec &model) {
  model.finalNorm = config["final_norm"].booleanOr(true);
  if (config["head_activation"])
    model.headTransform = {readActivation(config, "head_activation"),
                           config.flag("head_dense_bias")};
  model.headBias = config.flag("lm_head_bias");
  model.logitFactor = config.positive("logit_scale").value_or(1) /
                      config.positive("logits_scaling").value_or(1);
  model.logitCap = config.positive("final_logit_softcapping");
}

static StreamSpec readStream(Config &config, const ModelSpec &model) {
  constexpr int64_t mostStreams = 64, mostIterations = 1024;
  auto readCount = [&](StringRef key) {
    int64_t count = config.record(key, config[key].integer(2, mostStreams));
    config.multiply(key, count, model.hidden);
    return count;
  };
  // An unknown model may mean another mechanism by the same keys.
  Field kind = config["residual_stream"];
  switch (kind ? kind.choice({"sum", "hyper_connections", "attention_residuals",
                              "altup"})
               : 0) {
  case 1: {
    int64_t iterations = config.count("hc_sinkhorn_iters", mostIterations);
    double floor = config["hc_eps"].positiveNumber();
    return HyperConnectionSpec{readCount("hc_mult"), iterations, floor,
                               config["hc_magnitude"].positiveNumber(),
                               iterations ? 0 : floor};
  }
  case 2:
    return AttentionResidualSpec{config.dimension("attn_res_block_size")};
  case 3:
    config.dimension("hidden_size_per_layer_input");
    return AltUpSpec{readCount("altup_num_inputs"),
                     config.flag("altup_correct_scale"),
                     {readActivation(config, "hidden_act")}};
  default:
    return {};
  }
}

static void readPasses(Config &config, ModelSpec &model) {
  if (!config["stack_passes"])
    return;
  model.passes = config.dimension("stack_passes", limits::layers);
  model.innerPasses = config.count("inner_stack_passes", limits::layers);
  model.exitGate = config.flag("exit_gate");
  int64_t layers = std::ssize(model.layers);
  int64_t runs =
      model.passes *
      (model.innerPasses ? layers / 2 * (model.innerPasses + 1) : layers);
  if (runs > limits::layers)
    config.fail("stack_passes", "would run " + Twine(runs) +
                                    " layers; the limit is " +
                                    Twine(limits::layers));
}

ModelSpec rlx::readModel(Config &config, std::optional<Element> stored) {
  ModelSpec model;
  model.hidden = config.dimension("hidden_size");
  readElements(config, model, stored);
  readNorms(config, model);
  readEmbedding(config, model);
  readHead(config, model);
  model.stream = readStream(config, model);
  model.layerScalar = config.flag("layer_scalar");
  readLayers(config, model);
  readPasses(config, model);
  return model;
}
