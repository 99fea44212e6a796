//===- BuildAttention.cpp - Grouped-query and latent attention ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;
using QkNorm = AttentionSpec::QkNorm;

static Part queryHeads(int64_t heads, int64_t size) {
  return {"num_attention_heads", heads, size};
}

static Part cacheHeads(const AttentionSpec &spec) {
  return {"num_key_value_heads", spec.kvHeads, spec.headDim,
          Remainder::Replicate};
}

/// Rotates in place. `key` may be null.
static void rotate(GraphBuilder &b, StringRef role, const RopeSpec &spec,
                   int64_t headDim, Value &query, Value &key) {
  if (spec.unknown) {
    SmallVector<Type> types{query.getType()};
    if (key)
      types.push_back(key.getType());
    ValueRange rotated =
        b.opaque(role, *spec.unknown, types, {query, key, b.getBatch()});
    query = rotated.front();
    key = key ? rotated.back() : key;
    return;
  }
  NamedAttrList params;
  for (const auto &[name, number] : spec.numbers)
    params.append(name, b.getF64FloatAttr(number));
  for (const auto &[name, list] : spec.lists)
    params.set(name, b.getDenseF64ArrayAttr(list));
  auto rope = RopeOp::create(
      b, query.getType(), key ? key.getType() : Type(), query, key,
      b.getBatch(), headDim,
      spec.rotaryDim == headDim ? nullptr : b.size(spec.rotaryDim),
      APFloat(spec.theta), spec.interleaved, spec.scaling,
      spec.scaling == RopeScaling::None ? nullptr
                                        : params.getDictionary(b.getContext()),
      b.site(role));
  query = rope.getRotatedQuery();
  key = rope.getRotatedKey();
}

//===----------------------------------------------------------------------===//
// Grouped-query attention
//===----------------------------------------------------------------------===//

namespace {
/// Key and value are null in a layer that reads another's cache.
struct Projections {
  Value query, key, value, gate;
};
} // namespace

static Projections project(GraphBuilder &b, const AttentionSpec &spec,
                           Value x) {
  auto linear = [&](const char *role, Parts outputs) {
    return b.linear(
        {.role = role, .outputs = std::move(outputs), .bias = spec.qkvBias}, x);
  };
  Part query = queryHeads(spec.heads, spec.headDim);
  Part cache = cacheHeads(spec);
  if (spec.packing != AttentionSpec::Packing::None) {
    bool isByHead = spec.packing == AttentionSpec::Packing::Heads;
    Part group{query.name, spec.kvHeads,
               (spec.heads / spec.kvHeads + 2) * spec.headDim};
    SmallVector<Value> pieces = b.split(
        linear("qkv", isByHead ? Parts{group} : Parts{query, cache, cache}),
        {query.getWidth(), cache.getWidth(), cache.getWidth()},
        isByHead ? spec.kvHeads : 1);
    return {pieces[0], pieces[1], pieces[2]};
  }

  Projections result{linear(
      "q", {queryHeads(spec.heads, spec.headDim * (spec.gated ? 2 : 1))})};
  if (spec.gated) {
    SmallVector<Value> pieces =
        b.split(result.query, {query.getWidth(), query.getWidth()}, spec.heads);
    result = {.query = pieces[0], .gate = pieces[1]};
  }
  if (!spec.cacheLayer) {
    result.key = linear("k", {cache});
    result.value = spec.keyIsValue ? result.key : linear("v", {cache});
  }
  return result;
}

static Value normHeads(GraphBuilder &b, StringRef role, QkNorm form, Part heads,
                       Value input) {
  if (form == QkNorm::None || !input)
    return input;
  NormOptions options{b.getModel().norm};
  options.spec->weighted = form != QkNorm::Unweighted;
  if (form != QkNorm::Row)
    options.group = heads.size;
  if (form == QkNorm::Row || form == QkNorm::EachHead)
    options.parts = {heads};
  return b.norm(role, input, options);
}

Value rlx::buildBlock(GraphBuilder &b, const AttentionSpec &spec, Value x) {
  Part heads = queryHeads(spec.heads, spec.headDim);
  auto [query, key, value, gate] = project(b, spec, x);
  if (spec.rope && spec.qkNormAfterRope)
    rotate(b, "rope", *spec.rope, spec.headDim, query, key);
  query = normHeads(b, "q_norm", spec.qkNorm, heads, query);
  key = normHeads(b, "k_norm", spec.qkNorm, cacheHeads(spec), key);
  if (spec.valueNorm)
    value = normHeads(b, "v_norm", QkNorm::Unweighted, cacheHeads(spec), value);
  if (spec.rope && !spec.qkNormAfterRope)
    rotate(b, "rope", *spec.rope, spec.headDim, query, key);
  if (const auto &scale = spec.positionScale)
    query = PositionScaleOp::create(b, query.getType(), query, b.getBatch(),
                                    APFloat(scale->beta), scale->period,
                                    scale->offset, b.site("q_scale"));

  Value &cache = b.cacheOfLayer[spec.cacheLayer.value_or(b.getLayer())];
  if (!spec.cacheLayer) {
    cache = b.addArgument(b.getType<KVCacheType>(
        spec.kvHeads, spec.headDim, spec.headDim, b.getCacheFormat()));
    cache = CacheWriteOp::create(b, cache.getType(), cache, key, value,
                                 b.getBatch(), b.site("kv_write"));
    b.keep(cache);
  }
  Value sinks =
      spec.sinks
          ? b.vector({"sinks", {spec.heads}, {queryHeads(spec.heads, 1)}})
          : Value();
  Value result = AttentionOp::create(b, query.getType(), query, cache,
                                     b.getBatch(), sinks, b.size(spec.window),
                                     b.size(spec.chunk), b.number(spec.scale),
                                     b.number(spec.softcap), b.site("attend"));
  if (gate)
    result = b.activate("gate", {ActivationKind::Sigmoid}, gate, result,
                        heads.getWidth());
  return b.linear({.role = "o",
                   .width = getWidth(x),
                   .inputs = {heads},
                   .bias = spec.outputBias},
                  result);
}

//===----------------------------------------------------------------------===//
// Latent attention
//===----------------------------------------------------------------------===//

/// The norms within latent attention ignore the config's epsilon.
static constexpr double innerEpsilon = 1e-6;

static Value appendLatent(GraphBuilder &b, StringRef role, Value latent,
                          Value key, bool isIndex) {
  int64_t width = getWidth(latent) + (key ? getWidth(key) : 0);
  Value cache = b.addArgument(
      b.getType<LatentCacheType>(width, b.getCacheFormat(), isIndex));
  cache = LatentWriteOp::create(b, cache.getType(), latent, key, cache,
                                b.getBatch(), b.site(role));
  b.keep(cache);
  return cache;
}

static Value buildIndexer(GraphBuilder &b, const IndexerSpec &spec,
                          RopeSpec rope, Value x, Value queryLatent) {
  Value query = b.linear({"index_q", spec.heads * spec.headDim}, queryLatent);
  Value key = b.norm("index_k_norm", b.linear({"index_k", spec.headDim}, x),
                     {NormSpec{.kind = NormKind::Layer,
                               .epsilon = innerEpsilon,
                               .bias = true}});
  rope.interleaved = spec.interleaved;
  rotate(b, "index_rope", rope, spec.headDim, query, key);
  Value weights = b.linear({.role = "index_weights",
                            .width = spec.heads,
                            .kind = ModuleKind::Router},
                           x);
  Value cache = appendLatent(b, "index_write", key, Value(), /*isIndex=*/true);
  return IndexSelectOp::create(b, b.rows(spec.topK, Element::I32), query,
                               weights, cache, b.getBatch(), b.site("index"));
}

Value rlx::buildBlock(GraphBuilder &b, const LatentAttentionSpec &spec,
                      Value x) {
  NormOptions innerNorm{NormSpec{.epsilon = innerEpsilon}};
  int64_t ropeDim = spec.rope.rotaryDim;
  Value queryLatent = x;
  if (spec.queryRank)
    queryLatent = b.norm(
        "q_a_norm",
        b.linear({.role = "q_a", .width = spec.queryRank, .bias = spec.bias},
                 x),
        innerNorm);
  SmallVector<Value> query = b.split(
      b.linear({.role = spec.queryRank ? "q_b" : "q",
                .outputs = {queryHeads(spec.heads, spec.keyDim + ropeDim)}},
               queryLatent),
      {spec.heads * spec.keyDim, spec.heads * ropeDim}, spec.heads);

  SmallVector<Value> cached =
      b.split(b.linear({.role = "kv_a",
                        .width = spec.latentDim + ropeDim,
                        .bias = spec.bias},
                       x),
              {spec.latentDim, ropeDim});
  Value latent = b.norm("kv_a_norm", cached[0], innerNorm);
  rotate(b, "rope", spec.rope, ropeDim, query[1], cached[1]);
  Value cache =
      appendLatent(b, "kv_write", latent, cached[1], /*isIndex=*/false);
  if (spec.indexer)
    b.lastIndices = buildIndexer(b, *spec.indexer, spec.rope, x, queryLatent);

  Value expansion = b.matrix(
      {.role = "kv_b",
       .outputs = {queryHeads(spec.heads, spec.keyDim + spec.valueDim)}},
      spec.latentDim);
  Part heads = queryHeads(spec.heads, spec.valueDim);
  Value result = LatentAttentionOp::create(
      b, b.rows(heads.getWidth()), query[0], query[1], cache, expansion,
      b.getBatch(),
      spec.indexer || spec.reusesIndices ? b.lastIndices : Value(),
      APFloat(spec.scale), b.site("attend"));
  return b.linear(
      {.role = "o", .width = getWidth(x), .inputs = {heads}, .bias = spec.bias},
      result);
}
