//===- BuildLatentAttention.cpp - Latent and compressed attention ---------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;

static Value selectTokens(GraphBuilder &b, const IndexerSpec &spec, Value query,
                          Value weights, Value cache) {
  return IndexSelectOp::create(b, b.rows(spec.topK, Element::I32), query,
                               weights, cache, b.getBatch(), b.site("index"));
}

static Value weighIndexHeads(GraphBuilder &b, const IndexerSpec &spec,
                             Value x) {
  return b.linear({.role = "index_weights",
                   .width = spec.heads,
                   .kind = ModuleKind::Router},
                  x);
}

//===----------------------------------------------------------------------===//
// Latent attention
//===----------------------------------------------------------------------===//

using Gate = LatentAttentionSpec::Gate;

static Value buildIndexer(GraphBuilder &b, const IndexerSpec &spec,
                          std::optional<RopeSpec> rope, Value x,
                          Value queryLatent) {
  Value query = b.linear({"index_q", spec.heads * spec.headDim}, queryLatent);
  Value key = b.norm("index_k_norm", b.linear({"index_k", spec.headDim}, x),
                     {NormSpec{.kind = NormKind::Layer,
                               .epsilon = spec.epsilon,
                               .bias = true}});
  if (rope) {
    rope->interleaved = spec.interleaved;
    rope->trailing = spec.trailing;
    b.rotate("index_rope", *rope, spec.headDim, query, key);
  }
  Value weights = weighIndexHeads(b, spec, x);
  return selectTokens(
      b, spec, query, weights,
      b.appendLatent("index_write", key, Value(), /*isIndex=*/true));
}

namespace {
struct Queries {
  /// What an indexer makes its own queries from.
  Value latent;
  Value plain, rotary, gate;
};
} // namespace

static Queries projectQueries(GraphBuilder &b, const LatentAttentionSpec &spec,
                              Value x) {
  Value latent = x, input = x;
  if (spec.queryRank) {
    Value narrow = b.linear(
        {.role = "q_a", .width = spec.queryRank, .bias = spec.bias}, x);
    latent = b.norm("q_a_norm", narrow, {NormSpec{.epsilon = spec.epsilon}});
    input = spec.gate == Gate::Query ? b.concat("q_concat", {latent, narrow})
                                     : latent;
  }
  SmallVector<int64_t> widths{spec.heads * spec.keyDim,
                              spec.heads * spec.ropeDim};
  if (spec.gate == Gate::Query)
    widths.push_back(spec.heads * spec.valueDim);
  Value all = b.linear(
      {.role = spec.queryRank ? "q_b" : "q",
       .outputs = {queryHeads(spec.heads, llvm::sum_of(widths) / spec.heads)}},
      input);
  SmallVector<Value> pieces =
      b.split(b.scaleByPosition(spec.positionScale, all), widths, spec.heads);
  Value gate = spec.gate == Gate::Query ? pieces.back() : Value();
  if (spec.gate == Gate::Input)
    gate = b.linear(
        {.role = "g", .outputs = {queryHeads(spec.heads, spec.valueDim)}}, x);
  return {latent, pieces[0], pieces[1], gate};
}

Value rlx::buildBlock(GraphBuilder &b, const LatentAttentionSpec &spec,
                      Value x) {
  Queries query = projectQueries(b, spec, x);
  SmallVector<Value> cached =
      b.split(b.linear({.role = "kv_a",
                        .width = spec.latentDim + spec.ropeDim,
                        .bias = spec.bias},
                       x),
              {spec.latentDim, spec.ropeDim});
  Value latent = b.scale(
      "kv_a_scale",
      b.norm("kv_a_norm", cached[0], {NormSpec{.epsilon = spec.epsilon}}),
      spec.latentFactor);
  if (spec.rope)
    b.rotate("rope", *spec.rope, spec.ropeDim, query.rotary, cached[1]);
  Value cache =
      b.appendLatent("kv_write", latent, cached[1], /*isIndex=*/false);
  if (spec.indexer)
    b.lastIndices = buildIndexer(b, *spec.indexer, spec.rope, x, query.latent);
  Value indices = spec.indexer || spec.reusesIndices ? b.lastIndices : Value();

  Value expansion = b.matrix(
      {.role = "kv_b",
       .outputs = {queryHeads(spec.heads, spec.keyDim + spec.valueDim)}},
      spec.latentDim);
  Part heads = queryHeads(spec.heads, spec.valueDim);
  Type type = b.rows(heads.getWidth());
  Value result;
  if (spec.sinks)
    result = SinkLatentAttentionOp::create(
        b, type, query.plain, query.rotary, cache, expansion,
        b.vector({"sinks", {spec.heads}, {queryHeads(spec.heads, 1)}}),
        b.getBatch(), indices, APFloat(spec.scale), b.site("attend"));
  else
    result = LatentAttentionOp::create(b, type, query.plain, query.rotary,
                                       cache, expansion, b.getBatch(), indices,
                                       APFloat(spec.scale), b.site("attend"));
  if (query.gate)
    result = b.activate("gate", {ActivationKind::Sigmoid}, query.gate, result,
                        heads.getWidth());
  return b.linear(
      {.role = "o", .width = getWidth(x), .inputs = {heads}, .bias = spec.bias},
      result);
}

//===----------------------------------------------------------------------===//
// Compressed attention
//===----------------------------------------------------------------------===//

static Value rotateAlone(GraphBuilder &b, StringRef role, const RopeSpec &rope,
                         int64_t headDim, Value rows) {
  Value none;
  b.rotate(role, rope, headDim, rows, none);
  return rows;
}

/// Returns the cache of entries that are `width` wide.
static Value compress(GraphBuilder &b, const CompressedAttentionSpec &spec,
                      int64_t width, bool isIndex, Value x) {
  std::string role = isIndex ? "index_compressor" : "compressor";
  int64_t runs = spec.indexer ? 2 : 1;
  // These stay unquantized, and their results in f32.
  auto project = [&](const char *part) {
    return b.linear({.role = role + part,
                     .width = runs * width,
                     .kind = ModuleKind::Router,
                     .result = Element::F32},
                    x);
  };
  Value values = project("_kv");
  Value scores = project("_gate");
  Value bias = b.vector({role + "_bias", {spec.ratio, runs * width}});
  Value state = b.addState({runs * spec.ratio, 2 * runs * width}, Element::F32);
  auto pooled =
      CompressOp::create(b, b.rows(width), state.getType(), values, scores,
                         bias, state, b.getBatch(), b.site(role));
  b.keep(pooled.getNextState());
  RopeSpec rope = spec.rope;
  rope.stride = spec.ratio;
  Value entries = rotateAlone(b, role + "_rope", rope, width,
                              b.norm(role + "_norm", pooled.getResult()));
  return b.appendLatent(role + "_write", entries, Value(), isIndex, spec.ratio);
}

Value rlx::buildBlock(GraphBuilder &b, const CompressedAttentionSpec &spec,
                      Value x) {
  NormSpec unweighted = b.getModel().norm;
  unweighted.weighted = false;
  Value queryLatent = b.norm("q_a_norm", b.linear({"q_a", spec.queryRank}, x));
  Value query =
      b.norm("q_norm",
             b.linear({.role = "q_b",
                       .outputs = {queryHeads(spec.heads, spec.headDim)}},
                      queryLatent),
             {unweighted, spec.headDim});
  Value key = b.norm("kv_norm", b.linear({"kv", spec.headDim}, x));
  b.rotate("rope", spec.rope, spec.headDim, query, key);
  Value cache = b.appendLatent("kv_write", key, Value(), /*isIndex=*/false);

  Value entries = spec.ratio
                      ? compress(b, spec, spec.headDim, /*isIndex=*/false, x)
                      : Value();
  Value indices;
  if (const auto &indexer = spec.indexer) {
    Value keys = compress(b, spec, indexer->headDim, /*isIndex=*/true, x);
    Value own = rotateAlone(
        b, "index_rope", spec.rope, indexer->headDim,
        b.linear({"index_q", indexer->heads * indexer->headDim}, queryLatent));
    indices =
        selectTokens(b, *indexer, own, weighIndexHeads(b, *indexer, x), keys);
  }
  Value result = CompressedAttentionOp::create(
      b, query.getType(), query, cache,
      b.vector({"sinks", {spec.heads}, {queryHeads(spec.heads, 1)}}),
      b.getBatch(), entries, indices, spec.window, b.site("attend"));

  // The values are the keys, and so came rotated.
  RopeSpec back = spec.rope;
  back.inverse = true;
  result = rotateAlone(b, "out_rope", back, spec.headDim, result);
  Part groups{"o_groups", spec.outputGroups, spec.outputRank};
  Value matrices = b.matrix({.role = "o_a", .outputs = {groups}},
                            getWidth(result) / spec.outputGroups);
  result = GroupedLinearOp::create(b, b.rows(groups.getWidth()), result,
                                   matrices, b.site("o_a"));
  return b.linear({.role = "o", .width = getWidth(x), .inputs = {groups}},
                  result);
}
