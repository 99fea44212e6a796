//===- ReadAttention.cpp - Grouped-query attention ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include <cmath>

using namespace rlx;
using enum LayerType::Kind;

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
  using Packing = AttentionSpec::Packing;
  if (Field packing = config["qkv_packing"])
    spec.packing = static_cast<Packing>(packing.choice(
        {"none", "sections", "heads", "quarters", "gate_first"}));
  bool bias = config.flag("attention_bias");
  spec.qkvBias = config["qkv_bias"].booleanOr(bias);
  spec.outputBias = config["attention_output_bias"].booleanOr(bias);
  spec.gated = config.flag("attn_output_gate");
  if (Field gate = config["attention_gate"])
    spec.gate = static_cast<AttentionSpec::Gate>(
        gate.choice({"none", "channel", "head"}));
  spec.gateActivation = config["attention_gate_act"]
                            ? readActivation(config, "attention_gate_act")
                            : ActivationSpec{ActivationKind::Sigmoid};
  if (config["attention_value_dim"]) {
    spec.valueDim = config.dimension("attention_value_dim");
    config.multiply("attention_value_dim", spec.heads, *spec.valueDim);
  }
  spec.valueFactor = config.positive("attention_value_scale").value_or(1);
  spec.clip = config.positive("clip_qkv");
  spec.adapterRank = config.count("attention_adapter_rank");
  spec.outputNorm = config.flag("attention_output_norm");

  if (spec.packing != Packing::None && (spec.gated || spec.keyIsValue))
    config.fail(
        "qkv_packing",
        "packed projections cannot be gated, or share keys with values");
  if (spec.valueDim &&
      (spec.packing != Packing::None || spec.gated || spec.keyIsValue))
    config.fail("attention_value_dim",
                "values of another width need a projection of their own");
  if (spec.packing == Packing::Quarters)
    config.requireDivisor("num_attention_heads", 4, spec.kvHeads,
                          "heads into quarters");
}

static void readQkNorm(Config &config, AttentionSpec &spec) {
  if (!config.flag("use_qk_norm"))
    return;
  spec.qkNorm = AttentionSpec::QkNorm::Head;
  if (Field form = config["qk_norm_form"])
    spec.qkNorm = static_cast<AttentionSpec::QkNorm>(
        form.choice({"none", "head", "each_head", "row", "unweighted"}));
  spec.qkNormBias = config["qk_norm_bias"].booleanOr(true);
  spec.qkNormAfterRope = config.flag("qk_norm_after_rope");
}

static BlockIndexerSpec readBlockIndexer(Config &config,
                                         const AttentionSpec &attention) {
  BlockIndexerSpec spec{config.dimension("index_n_heads"),
                        config.dimension("index_head_dim"),
                        config.dimension("index_block_size"),
                        config.dimension("index_topk_blocks"),
                        config.count("index_local_blocks")};
  config.requireDivisor("index_n_heads", spec.heads, attention.heads,
                        "attention heads");
  config.multiply("index_n_heads", spec.heads,
                  std::max(spec.headDim, spec.topK));
  if (attention.rope && spec.headDim < attention.rope->rotaryDim)
    config.fail("index_head_dim",
                "less than the part of a head that RoPE rotates");
  return spec;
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
  readQkNorm(config, spec);

  spec.rope = readPositions(config, spec.headDim, kind == Sliding);
  if (spec.rope)
    spec.positionScale = readPositionScale(config, *spec.rope);
  if (!spec.rope && config["position_embedding_type"].textOr("") == "alibi")
    spec.alibi = config.positive("alibi_factor").value_or(1);
  if (config.flag("block_sparse_attention"))
    spec.indexer = readBlockIndexer(config, spec);
  return spec;
}

/// Some models have layers without RoPE. Llama 4's scale their queries instead.
static void dropRope(Config &config, AttentionLayers &layers,
                     ArrayRef<LayerType> types) {
  std::vector<bool> hasRope = readRopeLayers(config, std::ssize(layers));
  std::optional<PositionScaleSpec> scale;
  if (Field beta = config["attn_scale"], floor = config["floor_scale"];
      config.flag("attn_temperature_tuning"))
    scale = {beta.number(), floor.integer(1, limits::context), 1};

  for (auto [index, layer] : llvm::enumerate(layers)) {
    config.enterLayer(types[index].scope);
    if (!layer || config["layer_has_rope"].booleanOr(hasRope[index]))
      continue;
    auto &spec = std::get<AttentionSpec>(*layer);
    spec.rope.reset();
    spec.positionScale = scale;
    if (spec.qkNorm == AttentionSpec::QkNorm::Unweighted)
      spec.qkNorm = AttentionSpec::QkNorm::None;
  }
}

/// Transformers saves heads that vary as a table by layer number.
static void applyLayerConfigs(Config &config, AttentionLayers &layers,
                              ArrayRef<LayerType> types) {
  Field table = config["per_layer_config"];
  for (StringRef key : table.keys()) {
    size_t layer = 0;
    Field own = table[key];
    if (key.getAsInteger(10, layer) || layer >= layers.size() || !layers[layer])
      return own.fail("expected the number of an attention layer");
    config.enterLayer(types[layer].scope);
    config.askOfOtherKeys(own, "layer_keys");
    auto &spec = std::get<AttentionSpec>(*layers[layer]);
    if (Field heads = own["num_attention_heads"];
        heads && config.isListed("layer_keys", "num_attention_heads"))
      spec.heads = heads.integer(1, limits::dimension / spec.headDim);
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

static AttentionLayers readGroupedLayers(Config &config, int64_t hidden,
                                         ArrayRef<LayerType> types) {
  AttentionLayers layers(types.size());
  std::map<LayerType::Kind, AttentionSpec> specs;
  std::map<LayerType::Kind, int64_t> lastOwners;
  int64_t firstSharing =
      std::ssize(types) -
      config.count("num_kv_shared_layers", std::ssize(types));
  bool scalesByLayer = config.flag("scale_attn_by_inverse_layer_idx");

  for (int64_t layer = 0; layer < std::ssize(types); ++layer) {
    LayerType::Kind kind = types[layer].kind;
    config.enterLayer(types[layer].scope);
    config.enterBlock("attn");
    if (!types[layer].hasAttention() ||
        !config["layer_has_attention"].booleanOr(true))
      continue;
    if (!specs.contains(kind) || config.getArchitecture().hasFormulas())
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
    layers[layer] = std::move(spec);
  }
  applyLayerConfigs(config, layers, types);
  dropRope(config, layers, types);
  return layers;
}

AttentionLayers rlx::readAttentionLayers(Config &config, int64_t hidden,
                                         ArrayRef<LayerType> types) {
  AttentionLayers layers(types.size());
  if (llvm::none_of(types, std::mem_fn(&LayerType::hasAttention))) {
    // A hybrid keeps the keys of attention even if no layer has it.
    if (config.written("num_attention_heads")) {
      config.skipBlock("attention");
      skipPlainRope(config);
    }
  } else if (config.flag("compressed_attention")) {
    layers = readCompressedLayers(config, types);
  } else if (config["kv_lora_rank"]) {
    layers = readLatentLayers(config, types);
  } else {
    layers = readGroupedLayers(config, hidden, types);
  }
  config.enterLayer(std::nullopt);
  // These stay in the config of a model in which no layer has an indexer.
  config.skipBlock("indexer");
  return layers;
}
