//===- ReadLayers.cpp - The blocks of each layer, and how they are joined -===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

using namespace rlx;
using Source = BranchSpec::Source;

StringRef rlx::nameOf(const BlockSpec &block) {
  // In the order of `BlockSpec`.
  static constexpr StringRef names[] = {
      "opaque",    "attn", "attn", "attn", "mamba", "mamba",       "gdn",
      "lightning", "conv", "ffn",  "moe",  "ffn",   "layer_embed", ""};
  static_assert(std::size(names) == std::variant_size_v<BlockSpec>);
  if (const auto *declared = std::get_if<DeclaredSpec>(&block))
    return declared->name;
  if (const auto *opaque = std::get_if<OpaqueSpec>(&block);
      opaque && opaque->isFeedForward)
    return "ffn";
  const auto *delta = std::get_if<GatedDeltaSpec>(&block);
  return delta && delta->form == GatedDeltaSpec::Form::Kimi
             ? "kda"
             : names[block.index()];
}

static BranchSpec readJoints(Config &config) {
  return {.normBefore = config["norm_before_blocks"].booleanOr(true),
          .normAfter = config.flag("norm_after_blocks"),
          .streamTakesNorm = config.flag("residual_from_norm"),
          .normsSum = config.flag("norm_after_residual"),
          .normGateRank = config.count("norm_gate_rank"),
          .laurelRank = config.count("block_laurel_rank"),
          .inputFactor = config.positive("block_input_multiplier").value_or(1),
          .factor = config.positive("residual_multiplier").value_or(1),
          .streamFactor = config.positive("stream_multiplier").value_or(1)};
}

namespace {
/// Reads a kind of block only if some layer has it: only then are its sizes
/// required.
class LayerReader {
public:
  LayerReader(Config &config, ModelSpec &model);

  /// `sparse` says which layers have experts after their mixer, and `mlpTypes`
  /// may name the kind of each layer's MLP.
  std::vector<LayerSpec> read(ArrayRef<LayerType> types,
                              const std::vector<bool> &sparse,
                              ArrayRef<Field> mlpTypes = {});

  /// Called once all layers are read.
  void skipAbsentBlocks() {
    for (auto [kind, isRead] : {std::pair("dense", mlp.has_value()),
                                {"experts", moe.has_value()},
                                {"recurrent", recurrent.has_value()}})
      if (!isRead)
        config.skipBlock(kind);
  }

private:
  /// Only formulas can make a second reading differ from the first.
  template <typename Spec, typename Read>
  const Spec &get(std::optional<Spec> &kept, StringRef block, Read read) {
    if (!kept || config.getArchitecture().hasFormulas()) {
      config.enterBlock(block);
      kept = read();
    }
    return *kept;
  }
  const MlpSpec &getMlp() {
    return get(mlp, "ffn", [&] { return readMlp(config, model.hidden); });
  }
  const MoeSpec &getMoe() {
    return get(moe, "moe", [&] { return readMoe(config); });
  }

  BranchSpec &add(LayerSpec &layer, BlockSpec block,
                  Source source = Source::Stream);
  BlockSpec readMixer(const LayerType &type);
  void addMixers(LayerSpec &layer, const LayerType &type,
                 std::optional<BlockSpec> &attention);
  /// Unset for the usual kinds.
  std::optional<BlockSpec> readOtherMlp(const Field &type);
  void addFeedForward(LayerSpec &layer, bool isSparse);

  Config &config;
  ModelSpec &model;
  /// What an MLP reads.
  Source mlpSource = Source::Stream;
  std::optional<BranchSpec> joints;
  std::optional<MlpSpec> mlp;
  std::optional<MoeSpec> moe;
  std::optional<BlockSpec> recurrent;
};
} // namespace

LayerReader::LayerReader(Config &config, ModelSpec &model)
    : config(config), model(model) {
  if (config.flag("use_parallel_residual"))
    mlpSource = config.flag("parallel_blocks_share_norm") ? Source::SharedNorm
                                                          : Source::Shared;
}

BranchSpec &LayerReader::add(LayerSpec &layer, BlockSpec block, Source source) {
  BranchSpec branch =
      get(joints, nameOf(block), [&] { return readJoints(config); });
  branch.block = std::move(block);
  branch.source = layer.branches.empty() ? Source::Stream : source;
  return layer.branches.emplace_back(std::move(branch));
}

BlockSpec LayerReader::readMixer(const LayerType &type) {
  if (type.kind == LayerType::Mlp)
    return getMlp();
  if (type.kind == LayerType::Moe)
    return getMoe();
  if (type.kind == LayerType::Declared)
    return readDeclared(config, translateKind(config, type.name),
                        /*isFeedForward=*/false, model);
  if (type.kind != LayerType::Unknown) {
    if (Field name = config["recurrent_block"])
      return readDeclared(config, name.text(), /*isFeedForward=*/false, model);
    if (!recurrent || config.getArchitecture().hasFormulas())
      recurrent = readRecurrent(config, model.hidden);
    if (recurrent && !std::holds_alternative<ShortConvSpec>(*recurrent) &&
        !config["mamba_ssm_dtype"])
      config.assume(
          "The config names no type for the recurrent state; f32 is assumed.");
    if (recurrent)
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

void LayerReader::addMixers(LayerSpec &layer, const LayerType &type,
                            std::optional<BlockSpec> &attention) {
  if (type.kind > LayerType::Chunked)
    add(layer, readMixer(type));
  if (!attention)
    return;
  const auto *grouped = std::get_if<AttentionSpec>(&*attention);
  if (type.kind == LayerType::SharedHybrid && grouped)
    layer.shared = {*grouped, getMlp()};
  else
    add(layer, std::move(*attention), Source::SharedNorm);
}

std::optional<BlockSpec> LayerReader::readOtherMlp(const Field &type) {
  StringRef name = type ? translateKind(config, type.text()) : "dense";
  if (isDeclared(config, name))
    return readDeclared(config, name, /*isFeedForward=*/true, model);
  if (name == "dense" || name == "sparse")
    return std::nullopt;
  return OpaqueSpec{config.askOfValue(type, "kind of MLP"),
                    /*isFeedForward=*/true};
}

void LayerReader::addFeedForward(LayerSpec &layer, bool isSparse) {
  bool keepsMlp = config.flag("enable_moe_block");
  bool isShortcut = config.flag("moe_is_shortcut");
  if (isSparse && !keepsMlp && !isShortcut) {
    add(layer, getMoe(), mlpSource);
    return;
  }
  MlpSpec dense = getMlp();
  const auto *attention =
      layer.branches.empty()
          ? nullptr
          : std::get_if<AttentionSpec>(&layer.branches.front().block);
  if (config.flag("use_double_wide_mlp") && attention && attention->cacheLayer)
    dense.width *= 2;
  add(layer,
      isSparse && keepsMlp ? BlockSpec(MlpAndMoeSpec{dense, getMoe()}) : dense,
      mlpSource);
  if (isSparse && !keepsMlp)
    add(layer, getMoe(), Source::SharedNorm).isShortcut = true;
}

static std::map<std::string, std::string> readModuleParts(Config &config) {
  const Architecture &architecture = config.getArchitecture();
  std::map<std::string, std::string> parts;
  for (StringRef name : architecture.getKeys("module_parts")) {
    Field formula = architecture.lookUp("module_parts", name);
    Field part = config.evaluate(formula, formula);
    parts[name.str()] = part.isText() ? part.text().str() : part.spelling();
  }
  return parts;
}

std::vector<LayerSpec> LayerReader::read(ArrayRef<LayerType> types,
                                         const std::vector<bool> &sparse,
                                         ArrayRef<Field> mlpTypes) {
  std::vector<LayerSpec> layers(types.size());
  AttentionLayers attention = readAttentionLayers(config, model.hidden, types);
  bool isSingleBlock =
      config.flag("single_block_layers") || isPurelyRecurrent(config) ||
      llvm::any_of(types, [](const LayerType &type) {
        return type.kind == LayerType::Mlp || type.kind == LayerType::Moe;
      });
  if (config["mlp_after_mixers"])
    isSingleBlock = config.count("mlp_after_mixers") == 0;

  for (auto [index, layer] : llvm::enumerate(layers)) {
    config.enterLayer(types[index].scope);
    config.checkExpectations();
    layer.moduleParts = readModuleParts(config);
    addMixers(layer, types[index], attention[index]);
    if (std::optional<BlockSpec> other =
            readOtherMlp(index < mlpTypes.size() ? mlpTypes[index]
                                                 : config["default_mlp_type"]))
      add(layer, std::move(*other), mlpSource);
    else if (!isSingleBlock && config["layer_has_mlp"].booleanOr(true))
      addFeedForward(layer, sparse[index]);
    // AltUp has the embedding work on its other streams.
    if (model.layerEmbeddingWidth &&
        !std::holds_alternative<AltUpSpec>(model.stream))
      add(layer, LayerEmbeddingSpec{getMlp().activation}).normBefore = false;
  }
  config.enterLayer(std::nullopt);
  return layers;
}

void rlx::readLayers(Config &config, ModelSpec &model) {
  std::vector<LayerType> types = readLayerTypes(config);
  std::vector<bool> sparse = readSparseLayers(config, types);
  config.multiply("hidden_size_per_layer_input", std::ssize(types),
                  model.layerEmbeddingWidth);
  LayerReader reader(config, model);
  model.layers = reader.read(
      types, sparse, config.perLayer("mlp_layer_types", std::ssize(types)));

  model.draftHeads = config.count("num_nextn_predict_layers", limits::layers);
  std::vector<LayerType> draftTypes = readDraftLayerTypes(config, types.back());
  if (!draftTypes.empty() && !model.layerEmbeddingWidth)
    model.draftLayers = reader.read(
        draftTypes, std::vector<bool>(draftTypes.size(), sparse.back()));
  reader.skipAbsentBlocks();
}
