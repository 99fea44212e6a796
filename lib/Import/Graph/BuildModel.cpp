//===- BuildModel.cpp - The two ends of a decoder, and its passes ---------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace rlx;

static Part vocabulary(int64_t size) {
  return {"vocab_size", size, 1, Remainder::Pad};
}

static EmbedOp lookUp(GraphBuilder &b, const char *role, Projection table,
                      int64_t width, Value ids, int64_t offset = 0) {
  table.role = role;
  table.kind = ModuleKind::Embedding;
  return dropZeros(EmbedOp::create(b, b.rows(width), ids,
                                   b.matrix(table, width),
                                   /*ranks=*/nullptr, b.site(role), offset),
                   {"offset"});
}

static EmbedOp lookUpTokens(GraphBuilder &b) {
  b.enter("embed");
  return lookUp(b, "lookup",
                {.outputs = {vocabulary(b.getModel().embeddingRows)}},
                b.getModel().embeddingWidth, b.getTokens());
}

/// Averages the token's embedding with those of the n-grams that end in it.
static Value addNgrams(GraphBuilder &b, const NgramSpec &spec, Value x) {
  int64_t tables = (spec.longest - 1) * spec.tablesPerLength;
  Value state = b.addState(spec.longest - 1, Element::F32);
  auto hashes = NgramIdsOp::create(
      b, state.getType(), SmallVector<Type>(tables, b.getTokens().getType()),
      b.getTokens(), state, b.getBatch(), b.getModel().vocab, spec.modulus,
      spec.boundary, b.site("ngram_ids"));
  b.keep(hashes.getNextState());
  for (int64_t table = 0; table < tables; ++table) {
    b.moduleParts["n"] = std::to_string(table);
    Value own = lookUp(b, "ngram_lookup",
                       {.outputs = {vocabulary(spec.modulus + 2 * table)}},
                       getWidth(x) / tables, hashes.getIds()[table]);
    x = b.add("ngram_add", x, b.linear({"ngram_proj", getWidth(x)}, own));
  }
  return b.scale("ngram_mean", x, 1 / static_cast<double>(tables + 1));
}

static Value addPositions(GraphBuilder &b, Value x) {
  const ModelSpec &model = b.getModel();
  Value positions =
      PositionsOp::create(b, b.rows({}, Element::I32), b.getBatch());
  if (model.sinusoidalPositions)
    return b.add("add", x,
                 SinusoidOp::create(b, x.getType(), positions,
                                    model.positionOffset, b.site("positions")));
  return b.add("add", x,
               lookUp(b, "positions", {.width = model.learnedPositions},
                      model.hidden, positions, model.positionOffset));
}

/// Mixes a second table with a projection of the first, and cuts it up by
/// layer.
static void embedLayers(GraphBuilder &b, Value embedded) {
  const ModelSpec &model = b.getModel();
  int64_t width = model.layerEmbeddingWidth;
  int64_t total = width * std::ssize(model.layers);
  Value own = lookUp(b, "layer_lookup",
                     {.outputs = {vocabulary(model.layerEmbeddingVocab)}},
                     total, b.getTokens());
  Value projected =
      b.scale("layer_scale", b.linear({"layer_proj", total}, embedded),
              1 / std::sqrt(model.hidden));
  projected = b.norm("layer_norm", projected, {.group = width});
  Value mixed = b.add("layer_add", projected,
                      b.scale("layer_scale", own, std::sqrt(width)));
  b.layerEmbeddings =
      b.split(b.scale("layer_scale", mixed, 1 / std::numbers::sqrt2),
              SmallVector<int64_t>(model.layers.size(), width));
}

/// Returns the logits and the likeliest tokens.
static SmallVector<Value> buildHead(GraphBuilder &b, Value table, Value x) {
  const ModelSpec &model = b.getModel();
  if (const auto &dense = model.headTransform)
    x = b.norm("dense_norm", b.activate("dense_act", dense->activation,
                                        b.linear({.role = "dense",
                                                  .width = model.hidden,
                                                  .bias = dense->bias},
                                                 x),
                                        Value(), model.hidden));
  if (model.embeddingWidth != model.hidden)
    x = b.linear({"project", model.embeddingWidth}, x);
  bool isTied = model.tiedEmbeddings && model.embeddingRows == model.vocab;
  Value bias =
      isTied && model.headBias
          ? b.vector(
                {"lm_head", {model.vocab}, {vocabulary(model.vocab)}, "bias"})
          : Value();
  Value logits = isTied
                     ? LinearOp::create(b, b.rows(model.vocab), x, table, bias,
                                        /*precision=*/nullptr,
                                        /*transposed=*/false, b.site("lm_head"))
                     : b.linear({.role = "lm_head",
                                 .outputs = {vocabulary(model.vocab)},
                                 .bias = model.headBias,
                                 .kind = ModuleKind::Head},
                                x);
  logits = b.scale("scale", logits, model.logitFactor);
  if (model.logitCap)
    logits = SoftcapOp::create(b, logits.getType(), logits,
                               APFloat(*model.logitCap), b.site("softcap"));
  return {logits, ArgmaxOp::create(b, b.rows({}, Element::I32), logits,
                                   b.site("argmax"))};
}

/// HRM's two stacks, each of which adds the other's stream to its own.
static Value buildHierarchy(GraphBuilder &b, Value high) {
  const ModelSpec &model = b.getModel();
  int64_t half = std::ssize(model.layers) / 2;
  auto run = [&](int64_t first, Value input) {
    return b.norm("final_norm",
                  buildLayers(b, ArrayRef(model.layers).slice(first, half),
                              first, input));
  };
  Value low;
  for (int64_t pass = 0; pass < model.passes; ++pass) {
    for (int64_t inner = 0; inner < model.innerPasses; ++inner)
      low = run(0, low ? b.add("add", low, high)
                       : BiasOp::create(b, high.getType(), high,
                                        b.vector({"start", {model.hidden}}),
                                        b.site("start")));
    high = run(half, b.add("add", high, low));
  }
  return high;
}

/// The stream after all passes. A final norm stands between them.
static Value buildPasses(GraphBuilder &b, Value x) {
  const ModelSpec &model = b.getModel();
  if (model.innerPasses)
    return buildHierarchy(b, x);
  for (int64_t pass = 0; pass < model.passes; ++pass)
    x = buildLayers(b, model.layers, 0,
                    pass == 0 ? x : b.norm("final_norm", x));
  return x;
}

static void buildMain(GraphBuilder b) {
  const ModelSpec &model = b.getModel();
  EmbedOp embed = lookUpTokens(b);
  Value x = b.scale("scale", embed, model.embeddingFactor);
  if (model.embeddingWidth != model.hidden)
    x = b.linear({"project", model.hidden}, x);
  if (model.ngrams)
    x = addNgrams(b, *model.ngrams, x);
  if (model.learnedPositions || model.sinusoidalPositions)
    x = addPositions(b, x);
  if (model.embeddingNorm)
    x = b.norm("norm", x);
  if (model.layerEmbeddingWidth)
    embedLayers(b, x);
  Value hidden = buildPasses(b, x);

  x = LastTokenOp::create(b, hidden.getType(), hidden, b.getBatch(),
                          b.site("last_token"));
  if (model.finalNorm)
    x = b.norm("final_norm", x);
  SmallVector<Value> results = buildHead(b, embed.getWeight(), x);
  if (!model.draftLayers.empty())
    results.push_back(hidden);
  if (model.exitGate)
    results.push_back(b.linear({.role = "exit_gate",
                                .width = 1,
                                .bias = true,
                                .kind = ModuleKind::Router},
                               x));
  b.finish(std::move(results));
}

/// From a token and the hidden state that chose it, predicts the one after.
static void buildDraft(GraphBuilder b) {
  const ModelSpec &model = b.getModel();
  Value hidden = b.addArgument(b.rows(model.hidden));
  EmbedOp embed = lookUpTokens(b);

  b.enterLayer(std::ssize(model.layers));
  b.enter("mtp");
  Value token = b.norm("embed_norm", embed);
  Value both = b.concat("concat", {token, b.norm("hidden_norm", hidden)});
  hidden = buildLayers(b, model.draftLayers, std::ssize(model.layers),
                       b.linear({"fc", model.hidden}, both));
  b.enterLayer(std::ssize(model.layers) + std::ssize(model.draftLayers) - 1);
  b.enter("mtp");
  Value normed = b.norm("final_norm", hidden);

  b.enterLayer(std::nullopt);
  b.enter("head");
  SmallVector<Value> results = buildHead(b, embed.getWeight(), normed);
  results.push_back(hidden);
  b.finish(std::move(results));
}

void rlx::buildModel(ModuleOp module, const Checkpoint &checkpoint) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto addFunction = [&](StringRef name) {
    return func::FuncOp::create(builder, module.getLoc(), name,
                                builder.getFunctionType({}, {}));
  };
  func::FuncOp main = addFunction("main");
  buildMain({main, checkpoint});
  if (checkpoint.model.draftLayers.empty())
    return;
  func::FuncOp draft = addFunction("draft");
  buildDraft({draft, checkpoint});
  module.getContext()
      ->getLoadedDialect<RlxDialect>()
      ->getDraftOfAttrHelper()
      .setAttr(draft, FlatSymbolRefAttr::get(main));
}
