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
  model.norm.unitOffset = config.flag("norm_unit_offset");
  model.norm.bias =
      config["norm_bias"].booleanOr(model.norm.kind == NormKind::Layer);
  model.normBefore = config["norm_before_blocks"].booleanOr(true);
  model.normAfter = config.flag("norm_after_blocks");
  if (config.flag("use_parallel_residual"))
    model.residual = config.flag("parallel_blocks_share_norm")
                         ? ModelSpec::Residual::ParallelOneNorm
                         : ModelSpec::Residual::Parallel;
}

static void readEnds(Config &config, ModelSpec &model) {
  model.vocab = config.dimension("vocab_size");
  if (int64_t multiple = config.count("pad_vocab_size_multiple"))
    model.vocab =
        config.record("vocab_size", llvm::alignTo(model.vocab, multiple));
  if (config["max_position_embeddings"])
    config.dimension("max_position_embeddings", limits::context);
  if (config["position_embedding_type"].textOr("") == "learned")
    model.learnedPositions = config.dimension("max_position_embeddings");
  if (config.count("hidden_size_per_layer_input")) {
    model.layerEmbeddingWidth = config.dimension("hidden_size_per_layer_input");
    model.layerEmbeddingVocab = config.dimension("vocab_size_per_layer_input");
  }

  model.embeddingFactor =
      config.flag("scale_embeddings")
          ? std::sqrt(model.hidden)
          : config.positive("embedding_multiplier").value_or(1);
  model.branchFactor = config.positive("residual_multiplier").value_or(1);
  model.logitFactor = config.positive("logit_scale").value_or(1) /
                      config.positive("logits_scaling").value_or(1);
  model.logitCap = config.positive("final_logit_softcapping");
  model.layerScalar = config.flag("layer_scalar");
}

namespace {
/// Reads each kind of block once, and only if some layer has it: only then are
/// its sizes required.
class LayerReader {
public:
  LayerReader(Config &config, const ModelSpec &model)
      : config(config), model(model) {}

  /// `sparse` says which layers have experts after their mixer.
  std::vector<LayerSpec>
  read(ArrayRef<LayerType> types, const std::vector<bool> &sparse,
       ArrayRef<std::optional<Unknown>> unknownMlps = {});

  /// Called once all layers are read.
  void skipAbsentBlocks() {
    for (auto [kind, isRead] : {std::pair("dense", mlp.has_value()),
                                {"experts", moe.has_value()},
                                {"recurrent", recurrent.has_value()}})
      if (!isRead)
        config.skipBlock(kind);
  }

private:
  const MlpSpec &getMlp() {
    return mlp ? *mlp : mlp.emplace(readMlp(config, model.hidden));
  }
  const MoeSpec &getMoe() { return moe ? *moe : moe.emplace(readMoe(config)); }
  BlockSpec readMixer(const LayerType &type);
  void addFeedForward(LayerSpec &layer, bool isSparse);

  Config &config;
  const ModelSpec &model;
  std::optional<MlpSpec> mlp;
  std::optional<MoeSpec> moe;
  std::optional<BlockSpec> recurrent;
};
} // namespace

BlockSpec LayerReader::readMixer(const LayerType &type) {
  if (type.kind == LayerType::Mlp)
    return getMlp();
  if (type.kind == LayerType::Moe)
    return getMoe();
  if (type.kind == LayerType::Recurrent && !recurrent)
    recurrent = readRecurrent(config, model.hidden);
  if (type.kind == LayerType::Recurrent && recurrent) {
    if (!config["mamba_ssm_dtype"])
      config.assume(
          "The config names no type for the recurrent state; f32 is assumed.");
    return *recurrent;
  }
  Question question{QuestionKind::Value, type.key + "=" + type.name,
                    "Layers of type '" + type.name +
                        "' are not understood: the config does not determine "
                        "their weights, KV cache or time.",
                    "'" + type.name + "' layers"};
  config.getHints().classify(type.name, question);
  // The weights of other ops in those layers are not in question.
  question.sites.clear();
  config.findings.ask(question);
  return OpaqueSpec{{type.name, question.name}};
}

void LayerReader::addFeedForward(LayerSpec &layer, bool isSparse) {
  bool keepsMlp = config.flag("enable_moe_block");
  if (isSparse && !keepsMlp) {
    layer.emplace_back(getMoe());
    return;
  }
  MlpSpec dense = getMlp();
  const auto *attention = std::get_if<AttentionSpec>(&layer.front());
  if (config.flag("use_double_wide_mlp") && attention && attention->cacheLayer)
    dense.width *= 2;
  layer.push_back(isSparse ? BlockSpec(MlpAndMoeSpec{dense, getMoe()}) : dense);
}

std::vector<LayerSpec>
LayerReader::read(ArrayRef<LayerType> types, const std::vector<bool> &sparse,
                  ArrayRef<std::optional<Unknown>> unknownMlps) {
  std::vector<LayerSpec> layers(types.size());
  readAttentionLayers(config, model.hidden, types, layers);
  bool isSingleBlock =
      config.flag("single_block_layers") || isPurelyRecurrent(config) ||
      llvm::any_of(types, [](const LayerType &type) {
        return type.kind == LayerType::Mlp || type.kind == LayerType::Moe;
      });
  if (config["mlp_after_mixers"])
    isSingleBlock = config.count("mlp_after_mixers") == 0;

  for (auto [index, layer] : llvm::enumerate(layers)) {
    if (layer.empty())
      layer.push_back(readMixer(types[index]));
    if (index < unknownMlps.size() && unknownMlps[index])
      layer.emplace_back(
          OpaqueSpec{*unknownMlps[index], /*isFeedForward=*/true});
    else if (!isSingleBlock)
      addFeedForward(layer, sparse[index]);
    if (model.layerEmbeddingWidth)
      layer.emplace_back(LayerEmbeddingSpec{getMlp().activation});
  }
  return layers;
}

ModelSpec rlx::readModel(Config &config, std::optional<Element> stored) {
  ModelSpec model;
  model.hidden = config.dimension("hidden_size");
  readElements(config, model, stored);
  readNorms(config, model);
  readEnds(config, model);

  std::vector<LayerType> types = readLayerTypes(config);
  std::vector<bool> sparse = readSparseLayers(config, std::ssize(types));
  config.multiply("hidden_size_per_layer_input", std::ssize(types),
                  model.layerEmbeddingWidth);
  LayerReader reader(config, model);
  model.layers =
      reader.read(types, sparse, readUnknownMlps(config, std::ssize(types)));

  model.draftHeads = config.count("num_nextn_predict_layers", limits::layers);
  std::vector<LayerType> draftTypes = readDraftLayerTypes(config);
  if (!draftTypes.empty() && !model.layerEmbeddingWidth)
    model.draftLayers = reader.read(
        draftTypes, std::vector<bool>(draftTypes.size(), sparse.back()));
  reader.skipAbsentBlocks();
  return model;
}
