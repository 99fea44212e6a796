//===- ReadLayerTypes.cpp - The many ways to list layers ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include "llvm/ADT/StringSwitch.h"

using namespace rlx;
using enum LayerType::Kind;

/// Whether the model type has such layers. Another type's word means nothing.
static bool canHave(Config &config, LayerType::Kind kind, StringRef name) {
  if (kind == Mlp || kind == Moe)
    return (config.isGeneric() || config.flag("single_block_layers")) &&
           (kind == Mlp || config["num_experts"]);
  if (kind == Chunked && !config["attention_chunk_size"])
    return false;
  if (name == "deepseek_sparse_attention" && !config["index_topk"])
    return false;
  return kind == Recurrent || !isPurelyRecurrent(config);
}

StringRef rlx::translateKind(Config &config, StringRef name) {
  return config.getArchitecture().lookUp("layer_kinds", name).textOr(name);
}

static LayerType fromName(Config &config, StringRef name,
                          const std::string &key) {
  StringRef usual = translateKind(config, name);
  if (isDeclared(config, usual))
    return {Declared, name.str(), key};
  auto kind = llvm::StringSwitch<LayerType::Kind>(usual)
                  .Case("parallel_hybrid", ParallelHybrid)
                  .Case("shared_hybrid", SharedHybrid)
                  .Cases({"full_attention", "attention",
                          "deepseek_sparse_attention", "*"},
                         Full)
                  .Case("sliding_attention", Sliding)
                  .Case("chunked_attention", Chunked)
                  .Cases({"linear_attention", "mamba", "M"}, Recurrent)
                  .Cases({"mlp", "-"}, Mlp)
                  .Cases({"moe", "E"}, Moe)
                  .Default(LayerType::Unknown);
  return {canHave(config, kind, usual) ? kind : LayerType::Unknown,
          abbreviate(name), key};
}

/// From a list of names, or a string with a letter for each layer.
static std::vector<LayerType> readListed(Config &config, const Field &field) {
  std::string key = config.nameKey(field);
  std::vector<LayerType> types;
  if (!field.isText())
    for (const Field &item : field.items())
      types.push_back(fromName(config, item.text(), key));
  else if (static_cast<int64_t>(field.text().size()) <= limits::layers)
    for (const char &letter : field.text())
      types.push_back(fromName(config, StringRef(&letter, 1), key));
  if (types.empty() || std::ssize(types) > limits::layers) {
    field.expected("from 1 to " + Twine(limits::layers) + " layers");
    types.assign(1, {});
  }
  return types;
}

bool rlx::isPurelyRecurrent(Config &config) {
  return config["mamba_d_state"] && !config["num_attention_heads"];
}

std::vector<bool> rlx::readRopeLayers(Config &config, int64_t layers) {
  int64_t period = config.count("no_rope_layer_interval");
  // Despite its name, the list has 1 for a layer with RoPE.
  std::vector<Field> listed = config["no_rope_layers"].items();
  std::vector<bool> hasRope(layers);
  for (int64_t layer = 0; layer < layers; ++layer)
    hasRope[layer] = layer < std::ssize(listed)
                         ? listed[layer].integer(0, 1)
                         : !period || (layer + 1) % period;
  return hasRope;
}

std::optional<int64_t> rlx::readWindow(Config &config) {
  if (!config["use_sliding_window"].booleanOr(true)) {
    config.written("sliding_window");
    return std::nullopt;
  }
  Field size = config.nullable("sliding_window");
  int64_t window = size ? size.integer(0, limits::context) : 0;
  return window ? std::optional(window) : std::nullopt;
}

namespace {
/// The keys from which a layer's type follows where no list gives it.
struct Schedule {
  Schedule(Config &config, int64_t layers);
  LayerType getType(int64_t layer) const;

  bool hasWindow, hasChunk, isRecurrent, windowsComeFirst;
  int64_t windowBoundary, slidingPeriod, fullPeriod;
  int64_t attentionPeriod, attentionOffset;
  std::vector<bool> hasRope;
  std::vector<Field> isAttention, foreignLayers;
};
} // namespace

Schedule::Schedule(Config &config, int64_t layers)
    : hasWindow(readWindow(config)),
      hasChunk(config.nullable("attention_chunk_size")),
      isRecurrent(config.flag("recurrent_by_default") ||
                  isPurelyRecurrent(config)),
      windowsComeFirst(config.flag("window_layers_come_first")),
      windowBoundary(config.count("max_window_layers")),
      slidingPeriod(config.count("sliding_window_pattern")),
      fullPeriod(config.count("full_attention_interval")),
      attentionPeriod(config.count("attn_layer_period")),
      attentionOffset(config.count("attn_layer_offset")),
      hasRope(readRopeLayers(config, layers)),
      isAttention(config.perLayer("attn_type_list", layers)),
      foreignLayers(config["attn_layer_idx"].items()) {
  // Only to check its length.
  config.perLayer("no_rope_layers", layers);
}

LayerType Schedule::getType(int64_t layer) const {
  auto endsPeriod = [&](int64_t period) {
    return period && (layer + 1) % period == 0;
  };
  if (llvm::any_of(foreignLayers, [&](const Field &item) {
        return item.integer(0, limits::layers) == layer;
      }))
    return {LayerType::Unknown, "attn_cfg", "attn_layer_idx"};
  if (!isAttention.empty() && isAttention[layer].integer(0, 1) == 0)
    return {LayerType::Unknown, "lightning_attention", "attn_type_list"};
  if (isRecurrent || (fullPeriod && !endsPeriod(fullPeriod)) ||
      (attentionPeriod && layer % attentionPeriod != attentionOffset))
    return {Recurrent, "linear_attention", "layer_types"};
  if (hasChunk && hasRope[layer])
    return {Chunked, "chunked_attention"};
  bool isInRange =
      windowsComeFirst ? layer < windowBoundary : layer >= windowBoundary;
  if (hasWindow && isInRange && !endsPeriod(slidingPeriod))
    return {Sliding, "sliding_attention"};
  return {};
}

static void addScopes(llvm::MutableArrayRef<LayerType> types) {
  llvm::StringMap<llvm::json::Array> numbers;
  for (auto [layer, type] : llvm::enumerate(types))
    numbers[type.name].push_back(static_cast<int64_t>(layer));
  llvm::StringMap<Expression::Value> peers;
  for (auto &[name, list] : numbers)
    peers[name] = std::make_shared<const llvm::json::Value>(std::move(list));
  for (auto [layer, type] : llvm::enumerate(types))
    type.scope = {static_cast<int64_t>(layer), type.name, peers[type.name]};
}

std::vector<LayerType> rlx::readLayerTypes(Config &config) {
  Field listed = config["layer_types"];
  std::vector<LayerType> types;
  if (listed)
    types = readListed(config, listed);

  // Where a layer is one block, the list is what transformers counts.
  int64_t layers = std::ssize(types);
  if (listed && config.flag("single_block_layers"))
    config.written("num_hidden_layers");
  else
    layers = config.dimension("num_hidden_layers", limits::layers);
  config.record("num_hidden_layers", layers);
  // Some lists go on to the layers of the prediction heads.
  if (std::ssize(types) > layers && config.flag("lists_cover_draft"))
    types.resize(layers);
  if (config.isGuessed() && std::ssize(types) > layers) {
    config.ask(QuestionKind::Value, config.nameKey(listed),
               config.nameKey(listed) + " has " + Twine(types.size()) +
                   " entries, of which the first " + Twine(layers) +
                   " are read.");
    types.resize(layers);
  }
  if (listed && std::ssize(types) != layers) {
    listed.expected("one entry for each of the " + Twine(layers) + " layers");
    types.resize(layers);
  }

  Schedule schedule(config, layers);
  for (int64_t layer = std::ssize(types); layer < layers; ++layer) {
    config.enterLayer(Config::Layer{layer});
    Field name = config["default_layer_type"];
    types.push_back(name ? fromName(config, name.text(), "layer_types")
                         : schedule.getType(layer));
  }
  config.enterLayer(std::nullopt);
  if (config.isGeneric() && !listed &&
      llvm::all_of(types,
                   [](const LayerType &type) { return type.kind == Sliding; }))
    config.ask(QuestionKind::Key, "sliding_window",
               "Nothing says which layers have the sliding window, so all are "
               "taken to; many models alternate.");
  if (config.flag("last_layer_is_full") && types.back().kind == Sliding)
    types.back() = {};
  addScopes(types);
  return types;
}

std::vector<LayerType> rlx::readDraftLayerTypes(Config &config,
                                                const LayerType &last) {
  int64_t heads = config.count("num_nextn_predict_layers");
  if (heads == 0) {
    config.written("mtp_layer_types");
    return {};
  }
  if (config.flag("draft_is_left_out")) {
    config.assume("Multi-token-prediction heads are left out.");
    return {};
  }
  config.assume("A draft step is one pass of the first multi-token-prediction "
                "head, which shares the embedding and lm_head.");
  Field listed = config["mtp_layer_types"];
  std::vector<LayerType> types =
      listed ? readListed(config, listed) : std::vector<LayerType>(1);
  for (LayerType &type : types)
    type.scope = {last.scope.number, type.name, last.scope.peers};
  return types;
}
