//===- ReadLatentAttention.cpp - Latent and compressed attention ----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include <cmath>

using namespace rlx;

/// Most modelling code gives its inner norms this, whatever the config says.
static constexpr double usualEpsilon = 1e-6;

static IndexerSpec readIndexer(Config &config, int64_t ropeDim) {
  IndexerSpec spec{config.dimension("index_n_heads"),
                   config.dimension("index_head_dim"),
                   config.dimension("index_topk"),
                   config.flag("indexer_rope_interleave"),
                   config.flag("indexer_rope_trailing"),
                   config.positive("indexer_norm_eps").value_or(usualEpsilon)};
  config.multiply("index_n_heads", spec.heads, spec.headDim);
  if (spec.headDim < ropeDim)
    config.fail("index_head_dim",
                "less than qk_rope_head_dim, which it rotates");
  return spec;
}

/// YaRN's correction for the entropy of long contexts.
static double getYarnFactor(std::map<std::string, double> numbers) {
  return numbers["factor"] > 1 ? 1 + 0.1 * std::abs(numbers["mscale_all_dim"]) *
                                         std::log(numbers["factor"])
                               : 1;
}

static LatentAttentionSpec readLatentAttention(Config &config) {
  using Gate = LatentAttentionSpec::Gate;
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
  spec.ropeDim = config.dimension("qk_rope_head_dim");
  config.multiply("num_attention_heads", spec.heads,
                  spec.keyDim + spec.valueDim + spec.ropeDim);
  spec.bias = config.flag("attention_bias");
  spec.sinks = config.flag("attention_sinks");
  if (Field gate = config["mla_gate"])
    spec.gate = static_cast<Gate>(gate.choice({"none", "input", "query"}));
  spec.epsilon = config.positive("mla_norm_eps").value_or(usualEpsilon);
  spec.latentFactor = config.positive("mla_latent_multiplier").value_or(1);

  spec.scale = config.positive("mla_query_multiplier").value_or(1) /
               std::sqrt(spec.keyDim + spec.ropeDim);
  spec.rope = readPositions(config, spec.ropeDim, /*isSliding=*/false);
  if (spec.rope) {
    spec.rope->rotaryDim = spec.ropeDim;
    double yarn = getYarnFactor(spec.rope->numbers);
    spec.scale *= yarn * yarn;
    spec.positionScale = readPositionScale(config, *spec.rope);
  }

  if (config["index_topk"])
    spec.indexer = readIndexer(config, spec.ropeDim);
  if (spec.queryRank == 0 && (spec.indexer || spec.gate == Gate::Query))
    config.fail("q_lora_rank", spec.indexer
                                   ? "a sparse-attention indexer needs one"
                                   : "a gate from the query needs one");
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

AttentionLayers rlx::readLatentLayers(Config &config,
                                      ArrayRef<LayerType> types) {
  LatentAttentionSpec own = readLatentAttention(config);
  LatentAttentionSpec reusing = own;
  reusing.reusesIndices = own.indexer.has_value();
  reusing.indexer.reset();
  std::vector<bool> reuses = readIndexSharing(config, std::ssize(types));
  AttentionLayers layers(types.size());
  bool isFirst = true;
  for (auto [layer, type] : llvm::enumerate(types)) {
    if (!type.hasAttention())
      continue;
    if (type.kind != LayerType::Full)
      config.ask(QuestionKind::Value, "sliding_window",
                 "Sliding windows are not applied to MLA.");
    layers[layer] = reuses[layer] && !isFirst ? reusing : own;
    isFirst = false;
  }
  return layers;
}

static CompressedAttentionSpec readCompressedAttention(Config &config) {
  CompressedAttentionSpec spec{
      config.dimension("num_attention_heads"),
      config.dimension("head_dim"),
      config.dimension("q_lora_rank"),
      config.dimension("sliding_window", limits::context),
      config.dimension("o_groups"),
      config.dimension("o_lora_rank"),
      config.count("compress_ratio", limits::convolutionWidth)};
  config.multiply("head_dim", spec.heads, spec.headDim);
  config.multiply("o_lora_rank", spec.outputGroups, spec.outputRank);
  config.requireDivisor("o_groups", spec.outputGroups, spec.heads,
                        "attention heads");
  spec.rope = readRope(config, spec.headDim, /*isSliding=*/spec.ratio == 0);
  spec.rope.trailing = true;
  if (spec.ratio && config.flag("layer_has_indexer"))
    spec.indexer = readIndexer(config, spec.rope.rotaryDim);
  return spec;
}

AttentionLayers rlx::readCompressedLayers(Config &config,
                                          ArrayRef<LayerType> types) {
  AttentionLayers layers(types.size());
  for (auto [layer, type] : llvm::zip_equal(layers, types)) {
    config.enterLayer(type.scope);
    if (type.hasAttention())
      layer = readCompressedAttention(config);
  }
  return layers;
}
