//===- BuildAttention.cpp - Grouped-query attention -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;
using Packing = AttentionSpec::Packing;
using QkNorm = AttentionSpec::QkNorm;

static Part cacheHeads(const AttentionSpec &spec, int64_t size) {
  return {"num_key_value_heads", spec.kvHeads, size, Remainder::Replicate};
}

static int64_t getValueDim(const AttentionSpec &spec) {
  return spec.valueDim.value_or(spec.headDim);
}

namespace {
/// Key and value are null in a layer that reads another's cache.
struct Projections {
  Value query, key, value, gate;
};
} // namespace

static Projections projectPacked(GraphBuilder &b, const AttentionSpec &spec,
                                 Value x) {
  Part query = queryHeads(spec.heads, spec.headDim);
  Part cache = cacheHeads(spec, spec.headDim);
  Parts sections{query, cache, cache};
  if (spec.packing == Packing::GateFirst)
    sections.insert(sections.begin(), query);
  auto widths = llvm::map_to_vector(sections, std::mem_fn(&Part::getWidth));
  int64_t groups = spec.packing == Packing::Heads      ? spec.kvHeads
                   : spec.packing == Packing::Quarters ? 4
                                                       : 1;
  // A single group is the same as sections, whose KV head can be replicated.
  if (groups > 1)
    sections = {{groups == spec.heads ? query.name : cache.name, groups,
                 llvm::sum_of(widths) / groups}};
  SmallVector<Value> pieces = b.split(
      b.linear({.role = "qkv", .outputs = sections, .bias = spec.qkvBias}, x),
      widths, groups);
  if (spec.packing == Packing::GateFirst)
    return {pieces[1], pieces[2], pieces[3], pieces[0]};
  if (spec.packing == Packing::Quarters)
    return {pieces[0], pieces[2], pieces[1]};
  return {pieces[0], pieces[1], pieces[2]};
}

static Projections project(GraphBuilder &b, const AttentionSpec &spec,
                           Value x) {
  if (spec.packing != Packing::None)
    return projectPacked(b, spec, x);
  auto linear = [&](const char *role, Part outputs) {
    return b.linear({.role = role,
                     .outputs = {outputs},
                     .bias = spec.qkvBias,
                     .adapterRank = spec.adapterRank},
                    x);
  };
  Projections result{
      linear("q", queryHeads(spec.heads, spec.headDim * (spec.gated ? 2 : 1)))};
  if (spec.gated) {
    int64_t width = spec.heads * spec.headDim;
    SmallVector<Value> pieces =
        b.split(result.query, {width, width}, spec.heads);
    result = {.query = pieces[0], .gate = pieces[1]};
  }
  if (!spec.cacheLayer) {
    result.key = linear("k", cacheHeads(spec, spec.headDim));
    result.value = spec.keyIsValue
                       ? result.key
                       : linear("v", cacheHeads(spec, getValueDim(spec)));
  }
  if (spec.gate != AttentionSpec::Gate::None) {
    int64_t size =
        spec.gate == AttentionSpec::Gate::Head ? 1 : getValueDim(spec);
    result.gate =
        b.linear({.role = "g", .outputs = {queryHeads(spec.heads, size)}}, x);
  }
  return result;
}

static Value normHeads(GraphBuilder &b, StringRef role, QkNorm form, Part heads,
                       Value input, bool mayHaveBias = true) {
  if (form == QkNorm::None || !input)
    return input;
  NormOptions options{b.getModel().norm};
  options.spec->weighted = form != QkNorm::Unweighted;
  options.spec->bias &= mayHaveBias;
  if (form != QkNorm::Row)
    options.group = heads.size;
  if (form == QkNorm::Row || form == QkNorm::EachHead)
    options.parts = {heads};
  return b.norm(role, input, options);
}

/// All that happens between the projections and the cache.
static void prepareHeads(GraphBuilder &b, const AttentionSpec &spec,
                         Projections &heads) {
  auto &[query, key, value, gate] = heads;
  if (spec.rope && spec.qkNormAfterRope)
    b.rotate("rope", *spec.rope, spec.headDim, query, key);
  query =
      normHeads(b, "q_norm", spec.qkNorm, queryHeads(spec.heads, spec.headDim),
                query, spec.qkNormBias);
  key = normHeads(b, "k_norm", spec.qkNorm, cacheHeads(spec, spec.headDim), key,
                  spec.qkNormBias);
  if (spec.valueNorm)
    value = normHeads(b, "v_norm", QkNorm::Unweighted,
                      cacheHeads(spec, getValueDim(spec)), value);
  if (value)
    value = b.scale("v_scale", value, spec.valueFactor);
  for (Value *own : {&query, &key, &value})
    if (spec.clip && *own)
      *own = b.activate("clip",
                        {.kind = ActivationKind::Identity, .limit = spec.clip},
                        *own, Value(), getWidth(*own));
  if (spec.rope && !spec.qkNormAfterRope)
    b.rotate("rope", *spec.rope, spec.headDim, query, key);
  query = b.scaleByPosition(spec.positionScale, query);
}

static Value selectBlocks(GraphBuilder &b, const BlockIndexerSpec &spec,
                          const std::optional<RopeSpec> &rope, Value x) {
  Part heads{"index_n_heads", spec.heads, spec.headDim, Remainder::Replicate};
  Value query = normHeads(b, "index_q_norm", QkNorm::Head, heads,
                          b.linear({.role = "index_q", .outputs = {heads}}, x));
  Value key = b.norm("index_k_norm", b.linear({"index_k", spec.headDim}, x));
  if (rope)
    b.rotate("index_rope", *rope, spec.headDim, query, key);
  Value cache = b.appendLatent("index_write", key, Value(), /*isIndex=*/true);
  return BlockSelectOp::create(b, b.rows(spec.heads * spec.topK, Element::I32),
                               query, cache, b.getBatch(), spec.block,
                               spec.localBlocks, b.site("index"));
}

static Value attend(GraphBuilder &b, const AttentionSpec &spec, Value x,
                    Value query, Value cache) {
  Type type = b.rows(spec.heads * getValueDim(spec));
  if (const auto &indexer = spec.indexer)
    return SparseAttentionOp::create(
        b, type, query, cache, selectBlocks(b, *indexer, spec.rope, x),
        b.getBatch(), indexer->block, indexer->topK, b.site("sparse_attend"));
  Value sinks =
      spec.sinks
          ? b.vector({"sinks", {spec.heads}, {queryHeads(spec.heads, 1)}})
          : Value();
  return dropZeros(
      AttentionOp::create(
          b, type, query, cache, b.getBatch(), sinks, b.size(spec.window),
          b.size(spec.chunk), b.number(spec.scale), b.number(spec.softcap),
          b.site("attend"), spec.alibi, spec.alibi == 0 ? 0 : spec.heads),
      {"alibi", "alibi_heads"});
}

Value rlx::buildBlock(GraphBuilder &b, const AttentionSpec &spec, Value x) {
  Projections projected = project(b, spec, x);
  prepareHeads(b, spec, projected);
  Value &cache = b.cacheOfLayer[spec.cacheLayer.value_or(b.getLayer())];
  if (!spec.cacheLayer) {
    cache = b.addArgument(b.getType<KVCacheType>(
        spec.kvHeads, spec.headDim, getValueDim(spec), b.getCacheFormat()));
    cache =
        CacheWriteOp::create(b, cache.getType(), cache, projected.key,
                             projected.value, b.getBatch(), b.site("kv_write"));
    b.keep(cache);
  }

  Part heads = queryHeads(spec.heads, getValueDim(spec));
  Value result = attend(b, spec, x, projected.query, cache);
  if (projected.gate)
    result = b.activate("gate", spec.gateActivation, projected.gate, result,
                        heads.getWidth());
  if (spec.outputNorm)
    result = b.norm("out_norm", result, {.parts = {heads}});
  return b.linear({.role = "o",
                   .width = b.getModel().hidden,
                   .inputs = {heads},
                   .bias = spec.outputBias},
                  result);
}
