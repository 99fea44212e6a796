//===- BuildModel.cpp - Layers, and the two ends of a decoder -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace rlx;
using Residual = ModelSpec::Residual;

static StringRef nameOf(const BlockSpec &block) {
  // In the order of `BlockSpec`.
  static constexpr StringRef names[] = {"opaque", "attn",       "attn", "mamba",
                                        "mamba",  "gdn",        "ffn",  "moe",
                                        "ffn",    "layer_embed"};
  static_assert(std::size(names) == std::variant_size_v<BlockSpec>);
  const auto *opaque = std::get_if<OpaqueSpec>(&block);
  return opaque && opaque->isFeedForward ? "ffn" : names[block.index()];
}

static Value buildBlock(GraphBuilder &b, const OpaqueSpec &spec, Value x) {
  return b
      .opaque(spec.type.what.empty() ? "layer" : spec.type.what, spec.type,
              x.getType(), {x, b.getBatch()})
      .front();
}

static Value buildLayer(GraphBuilder &b, const LayerSpec &layer, Value stream) {
  const ModelSpec &model = b.getModel();
  Value layerInput = stream;
  Value normed;
  for (const BlockSpec &block : layer) {
    b.enter(nameOf(block));
    Value input = model.residual == Residual::Sequential ? stream : layerInput;
    if (model.normBefore &&
        !std::holds_alternative<LayerEmbeddingSpec>(block)) {
      if (!normed || model.residual != Residual::ParallelOneNorm)
        normed = b.norm("norm", input);
      input = normed;
    }
    Value branch = std::visit(
        [&](const auto &spec) { return buildBlock(b, spec, input); }, block);
    if (model.normAfter)
      branch = b.norm("post_norm", branch);
    stream = b.add("add", stream, b.scale("scale", branch, model.branchFactor));
  }
  if (!model.layerScalar)
    return stream;
  b.enter("layer");
  return b.scale("scale", stream, 1,
                 b.vector({.role = "scale", .shape = {1}, .isBuffer = true}));
}

static Value buildLayers(GraphBuilder &b, ArrayRef<LayerSpec> layers,
                         int64_t first, Value stream) {
  for (auto [index, layer] : llvm::enumerate(layers)) {
    b.enterLayer(first + static_cast<int64_t>(index));
    stream = buildLayer(b, layer, stream);
  }
  return stream;
}

static Part vocabulary(int64_t size) {
  return {"vocab_size", size, 1, Remainder::Pad};
}

static EmbedOp lookUp(GraphBuilder &b, const char *role, Projection table,
                      int64_t width, Value ids) {
  table.role = role;
  table.kind = ModuleKind::Embedding;
  return EmbedOp::create(b, b.rows(width), ids, b.matrix(table, width),
                         /*ranks=*/nullptr, b.site(role));
}

static EmbedOp lookUpTokens(GraphBuilder &b) {
  b.enter("embed");
  return lookUp(b, "lookup", {.outputs = {vocabulary(b.getModel().vocab)}},
                b.getModel().hidden, b.getTokens());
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
  Value logits =
      model.tiedEmbeddings
          ? LinearOp::create(b, b.rows(model.vocab), x, table, /*bias=*/Value(),
                             /*precision=*/nullptr, /*transposed=*/false,
                             b.site("lm_head"))
          : b.linear({.role = "lm_head",
                      .outputs = {vocabulary(model.vocab)},
                      .kind = ModuleKind::Head},
                     x);
  logits = b.scale("scale", logits, model.logitFactor);
  if (model.logitCap)
    logits = SoftcapOp::create(b, logits.getType(), logits,
                               APFloat(*model.logitCap), b.site("softcap"));
  return {logits, ArgmaxOp::create(b, b.rows({}, Element::I32), logits,
                                   b.site("argmax"))};
}

static void buildMain(GraphBuilder b) {
  const ModelSpec &model = b.getModel();
  EmbedOp embed = lookUpTokens(b);
  Value x = b.scale("scale", embed, model.embeddingFactor);
  if (model.learnedPositions) {
    Value positions =
        PositionsOp::create(b, b.rows({}, Element::I32), b.getBatch());
    x = b.add("add", x,
              lookUp(b, "positions", {.width = model.learnedPositions},
                     model.hidden, positions));
  }
  if (model.layerEmbeddingWidth)
    embedLayers(b, x);
  Value hidden = buildLayers(b, model.layers, 0, x);

  b.enterLayer(std::nullopt);
  b.enter("head");
  x = LastTokenOp::create(b, hidden.getType(), hidden, b.getBatch(),
                          b.site("last_token"));
  SmallVector<Value> results =
      buildHead(b, embed.getWeight(), b.norm("final_norm", x));
  if (!model.draftLayers.empty())
    results.push_back(hidden);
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
  Value both =
      ConcatOp::create(b, b.rows(2 * model.hidden), token,
                       b.norm("hidden_norm", hidden), b.site("concat"));
  hidden = buildLayers(b, model.draftLayers, std::ssize(model.layers),
                       b.linear({"fc", model.hidden}, both));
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
