//===- ReadAttention.cpp - Grouped-query and latent attention -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include <cmath>

using namespace rlx;
using enum LayerType::Kind;

static bool isAttention(const LayerType &type) { return type.kind <= Chunked; }

//===----------------------------------------------------------------------===//
// Grouped-query attention
//===----------------------------------------------------------------------===//

static void readHeads(Config &config, int64_t hidden, AttentionSpec &spec) {
  spec.heads = config.dimension("num_attention_heads");
  spec.kvHeads = config.nullable("num_key_value_heads")
                     ? config.dimension("num_key_value_heads")
                     : config.record("num_key_value_heads", spec.heads);
  spec.headDim = config.dimensionOr("head_dim", hidden / spec.heads);
  if (spec.headDim == 0) {
    config.fail("num_attention_heads",
                "more heads than the hidden size of " + Twine(hidden));
    spec.headDim = 2;
  }
  config.requireDivisor("num_key_value_heads", spec.kvHeads, spec.heads,
                        "attention heads");

  config.multiply("head_dim", spec.heads, spec.headDim);
}

/// The full layers of Gemma 4 have heads of their own. Other layers still look
/// the keys up, so that none is reported as unread.
static void readGlobalHeads(Config &config, bool isFull, AttentionSpec &spec) {
  bool keyIsValue = config.flag("attention_k_eq_v");
  spec.keyIsValue = keyIsValue && isFull;
  if (config["per_layer_config"])
    return;
  bool hasOwnCount = config["num_global_key_value_heads"] && keyIsValue;
  if (config["global_head_dim"] && isFull)
    spec.headDim = config.dimension("global_head_dim");
  if (hasOwnCount && isFull) {
    spec.kvHeads = config.dimension("num_global_key_value_heads");
    config.requireDivisor("num_global_key_value_heads", spec.kvHeads,
                          spec.heads, "attention heads");
  }
  config.multiply("global_head_dim", spec.heads, spec.headDim);
}

/// Transformers saves these keys even for a model without RoPE.
static void skipPlainRope(Config &config) {
  config.written("rope_theta");
  Field table = config.written("rope_parameters");
  config.askOfOtherKeys(table, "rope_keys");
  if (Field type = table["rope_type"].orElse(table["type"]);
      type.textOr("default") != "default")
    config.ask(
        QuestionKind::Value,
        config.nameKey(type) + "=" + abbreviate(type.text()),
        "The config names a RoPE type, but no layer is taken to have RoPE.");
}

/// Unset if attention is not told of positions.
static std::optional<RopeSpec> readPositions(Config &config, int64_t headDim,
                                             bool isSliding) {
  auto isKnown = [](StringRef name) {
    return llvm::is_contained({"rope", "rotary", "nope", "learned"}, name);
  };
  Field kind = config.choice("position_embedding_type", isKnown);
  if (!kind || kind.text() == "rope" || kind.text() == "rotary")
    return readRope(config, headDim, isSliding);
  skipPlainRope(config);
  if (isKnown(kind.text()))
    return std::nullopt;
  return RopeSpec{.unknown = config.askOfValue(kind, "position embedding")};
}

/// Unset for the usual one.
static std::optional<double> readScoreScale(Config &config) {
  std::optional<double> scale;
  if (std::optional<double> scalar = config.positive("query_pre_attn_scalar"))
    scale = 1 / std::sqrt(*scalar);
  if (std::optional<double> multiplier =
          config.positive("attention_multiplier"))
    scale = multiplier;
  if (!config["scale_attn_weights"].booleanOr(true))
    scale = 1;
  return scale;
}

static void readProjections(Config &config, AttentionSpec &spec) {
  if (Field packing = config["qkv_packing"])
    spec.packing = static_cast<AttentionSpec::Packing>(
        packing.choice({"none", "sections", "heads"}));
  bool bias = config.flag("attention_bias");
  spec.qkvBias = config["qkv_bias"].booleanOr(bias);
  spec.outputBias = config["attention_output_bias"].booleanOr(bias);
  spec.gated = config.flag("attn_output_gate");
  if (spec.packing != AttentionSpec::Packing::None &&
      (spec.gated || spec.keyIsValue))
    config.fail(
        "qkv_packing",
        "packed projections cannot be gated, or share keys with values");
}

static AttentionSpec readAttention(Config &config, int64_t hidden,
                                   LayerType::Kind kind) {
  AttentionSpec spec;
  readHeads(config, hidden, spec);
  readGlobalHeads(config, kind == Full, spec);
  spec.window = kind == Sliding ? readWindow(config) : std::nullopt;
  if (kind == Sliding && !spec.window)
    config.ask(QuestionKind::Value, "sliding_window",
               "Some layers are sliding, but no window applies; they attend "
               "to every token.");
  if (kind == Chunked)
    spec.chunk = config.dimension("attention_chunk_size", limits::context);

  spec.scale = readScoreScale(config);
  spec.softcap = config.positive("attn_logit_softcapping");

  readProjections(config, spec);
  spec.sinks = config.flag("attention_sinks");
  spec.valueNorm = config.flag("use_v_norm");

  if (config.flag("use_qk_norm")) {
    spec.qkNorm = AttentionSpec::QkNorm::Head;
    if (Field form = config["qk_norm_form"])
      spec.qkNorm = static_cast<AttentionSpec::QkNorm>(
          form.choice({"none", "head", "each_head", "row", "unweighted"}));
    spec.qkNormAfterRope = config.flag("qk_norm_after_rope");
  }

  spec.rope = readPositions(config, spec.headDim, kind == Sliding);
  if (!spec.rope)
    return spec;
  std::map<std::string, double> &numbers = spec.rope->numbers;
  if (auto beta = numbers.find("llama_4_scaling_beta"); beta != numbers.end())
    spec.positionScale = {
        beta->second,
        config["rope_parameters"]["original_max_position_embeddings"].integer(
            1, limits::context),
        0};
  return spec;
}

/// Llama 4 has layers without RoPE, which scale their queries instead.
static void dropRope(Config &config, llvm::MutableArrayRef<LayerSpec> layers,
                     ArrayRef<LayerType> types) {
  std::vector<bool> hasRope = readRopeLayers(config, std::ssize(layers));
  std::optional<PositionScaleSpec> scale;
  if (Field beta = config["attn_scale"], floor = config["floor_scale"];
      config.flag("attn_temperature_tuning"))
    scale = {beta.number(), floor.integer(1, limits::context), 1};

  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (hasRope[layer] || !isAttention(types[layer]))
      continue;
    auto &spec = std::get<AttentionSpec>(layers[layer].front());
    spec.rope.reset();
    spec.positionScale = scale;
    if (spec.qkNorm == AttentionSpec::QkNorm::Unweighted)
      spec.qkNorm = AttentionSpec::QkNorm::None;
  }
}

/// Transformers saves the head sizes of Gemma 4 as a table by layer number.
static void applyLayerConfigs(Config &config,
                              llvm::MutableArrayRef<LayerSpec> layers) {
  Field table = config["per_layer_config"];
  for (StringRef key : table.keys()) {
    size_t layer = 0;
    Field own = table[key];
    if (key.getAsInteger(10, layer) || layer >= layers.size() ||
        layers[layer].empty())
      return own.fail("expected the number of an attention layer");
    config.askOfOtherKeys(own, "layer_keys");
    auto &spec = std::get<AttentionSpec>(layers[layer].front());
    if (Field heads = own["num_key_value_heads"])
      spec.kvHeads = heads.integer(1, spec.heads);
    config.requireDivisor("per_layer_config", spec.kvHeads, spec.heads,
                          "attention heads");
    if (Field size = own["head_dim"]) {
      spec.headDim = size.integer(2, limits::dimension / spec.heads);
      if (spec.rope)
        spec.rope =
            readPositions(config, spec.headDim, spec.window.has_value());
    }
  }
}

static void readGroupedLayers(Config &config, int64_t hidden,
                              ArrayRef<LayerType> types,
                              llvm::MutableArrayRef<LayerSpec> layers) {
  std::map<LayerType::Kind, AttentionSpec> specs;
  std::map<LayerType::Kind, int64_t> lastOwners;
  int64_t firstSharing =
      std::ssize(types) -
      config.count("num_kv_shared_layers", std::ssize(types));
  bool scalesByLayer = config.flag("scale_attn_by_inverse_layer_idx");

  for (int64_t layer = 0; layer < std::ssize(types); ++layer) {
    LayerType::Kind kind = types[layer].kind;
    if (!isAttention(types[layer]))
      continue;
    if (!specs.contains(kind))
      specs[kind] = readAttention(config, hidden, kind);
    AttentionSpec spec = specs[kind];
    if (layer < firstSharing)
      lastOwners[kind] = layer;
    else if (lastOwners.contains(kind))
      spec.cacheLayer = lastOwners[kind];
    else
      config.fail("num_kv_shared_layers",
                  "layer " + Twine(layer) +
                      " has no earlier layer of its type to share with");
    if (scalesByLayer)
      spec.scale = spec.scale.value_or(1 / std::sqrt(spec.headDim)) /
                   static_cast<double>(layer + 1);
    layers[layer] = {std::move(spec)};
  }
  applyLayerConfigs(config, layers);
  dropRope(config, layers, types);
}

//===----------------------------------------------------------------------===//
// Latent attention
//===----------------------------------------------------------------------===//

static LatentAttentionSpec readLatentAttention(Config &config) {
  LatentAttentionSpec spec;
  spec.heads = config.dimension("num_attention_heads");
  // Every head has a key of its own, whatever these say.
  config.written("num_key_value_heads");
  config.written("head_dim");
  if (config.nullable("q_lora_rank"))
    spec.queryRank = config.record("q_lora_rank", config.count("q_lora_rank"));
  spec.latentDim = config.dimension("kv_lora_rank");
  spec.keyDim = config.dimension("qk_nope_head_dim");
  spec.valueDim = config.dimension("v_head_dim");
  spec.bias = config.flag("attention_bias");
  int64_t ropeDim = config.dimension("qk_rope_head_dim");
  config.multiply("num_attention_heads", spec.heads,
                  spec.keyDim + spec.valueDim + ropeDim);
  spec.rope = readRope(config, ropeDim, /*isSliding=*/false);
  spec.rope.rotaryDim = ropeDim;

  // YaRN's correction for the entropy of long contexts.
  std::map<std::string, double> numbers = spec.rope.numbers;
  double yarn = numbers["factor"] > 1
                    ? 1 + 0.1 * std::abs(numbers["mscale_all_dim"]) *
                              std::log(numbers["factor"])
                    : 1;
  spec.scale = yarn * yarn / std::sqrt(spec.keyDim + ropeDim);

  if (config["index_topk"]) {
    spec.indexer = {
        config.dimension("index_n_heads"), config.dimension("index_head_dim"),
        config.dimension("index_topk"), config.flag("indexer_rope_interleave")};
    config.multiply("index_n_heads", spec.indexer->heads,
                    spec.indexer->headDim);
    if (spec.indexer->headDim < ropeDim)
      config.fail("index_head_dim",
                  "less than qk_rope_head_dim, which it rotates");
    if (spec.queryRank == 0)
      config.fail("q_lora_rank", "a sparse-attention indexer needs one");
  }
  return spec;
}

/// Whether each layer reuses the choice of an earlier indexer.
static std::vector<bool> readIndexSharing(Config &config, int64_t layers) {
  int64_t period = std::max<int64_t>(config.count("index_topk_freq"), 1);
  int64_t offset = config.count("index_skip_topk_offset");
  std::vector<bool> reuses(layers);
  for (int64_t layer = 0; layer < layers; ++layer)
    reuses[layer] = std::max<int64_t>(layer - offset + 1, 0) % period != 0;

  Field pattern = config["index_topk_pattern"];
  Field listed = config["indexer_types"].orElse(pattern);
  std::vector<Field> items =
      listed.isText() ? std::vector<Field>() : listed.items();
  for (auto [slot, letter] :
       llvm::zip(reuses, listed.isText() ? listed.text() : ""))
    slot = letter == 'S';
  for (auto [slot, item] : llvm::zip(reuses, items)) {
    slot = item.text() == "shared";
    if (!slot && item.text() != "full")
      config.askOfValue(item, "indexer type", "is taken to be a full indexer");
  }
  return reuses;
}

void rlx::readAttentionLayers(Config &config, int64_t hidden,
                              ArrayRef<LayerType> types,
                              llvm::MutableArrayRef<LayerSpec> layers) {
  if (llvm::none_of(types, isAttention)) {
    // A hybrid keeps the keys of attention even if no layer has it.
    if (config.written("num_attention_heads")) {
      config.skipBlock("attention");
      skipPlainRope(config);
    }
    return;
  }
  if (!config["kv_lora_rank"])
    return readGroupedLayers(config, hidden, types, layers);

  LatentAttentionSpec own = readLatentAttention(config);
  LatentAttentionSpec reusing = own;
  reusing.reusesIndices = own.indexer.has_value();
  reusing.indexer.reset();
  std::vector<bool> reuses = readIndexSharing(config, std::ssize(types));
  bool isFirst = true;
  for (auto [layer, type] : llvm::enumerate(types)) {
    if (!isAttention(type))
      continue;
    if (type.kind != Full)
      config.ask(QuestionKind::Value, "sliding_window",
                 "Sliding windows are not applied to MLA.");
    layers[layer] = {reuses[layer] && !isFirst ? reusing : own};
    isFirst = false;
  }
}
