//===- BuildLayers.cpp - Blocks, joined by the residual stream ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Streams.h"

#include <numbers>

using namespace mlir;
using namespace rlx;
using Source = BranchSpec::Source;

static Value buildBlock(GraphBuilder &b, const OpaqueSpec &spec, Value x) {
  return b
      .opaque(spec.type.what.empty() ? "layer" : spec.type.what, spec.type,
              x.getType(), {x, b.getBatch()})
      .front();
}

namespace {
class LayerBuilder {
public:
  LayerBuilder(GraphBuilder &b, Value input)
      : b(b), embedded(input), stream(Stream::create(b, input)) {}
  void build(const LayerSpec &layer);
  Value finish() { return stream->finish(); }

private:
  Value buildShared(const SharedBlockSpec &spec);
  /// Sets `read` and `normed`. `extra` is added to what the norm takes.
  void readInput(const BranchSpec &branch, Value extra);
  void buildBranch(const BranchSpec &branch, Value extra);

  GraphBuilder &b;
  Value embedded;
  std::unique_ptr<Stream> stream;
  /// What the latest branch read, before and after its norm.
  Value read, normed;
  /// The result of a shortcut branch, until it is added.
  Value shortcut;
};
} // namespace

Value LayerBuilder::buildShared(const SharedBlockSpec &spec) {
  b.enter("attn");
  Value x =
      buildBlock(b, spec.attention,
                 b.norm("norm", b.concat("concat", {stream->value, embedded})));
  b.enter("ffn");
  x = buildBlock(b, spec.mlp, b.norm("norm", x));
  return b.linear({"out", getWidth(x)}, x);
}

void LayerBuilder::readInput(const BranchSpec &branch, Value extra) {
  if (branch.source == Source::SharedNorm)
    return;
  if (branch.source == Source::Stream)
    read = stream->read();
  normed = extra ? b.add("shared_add", read, extra) : read;
  if (branch.normBefore)
    normed = b.norm("norm", normed);
  if (!branch.normGateRank)
    return;
  int64_t rank = branch.normGateRank, width = getWidth(normed);
  Value narrow =
      b.activate("norm_gate_act", {ActivationKind::Silu},
                 b.linear({"norm_gate_a", rank}, normed), Value(), rank);
  normed = b.activate("norm_gate", {ActivationKind::Sigmoid},
                      b.linear({"norm_gate_b", width}, narrow), normed, width);
}

void LayerBuilder::buildBranch(const BranchSpec &branch, Value extra) {
  b.enter(nameOf(branch.block));
  readInput(branch, extra);
  Value input = b.scale("input_scale", normed, branch.inputFactor);
  Value result =
      std::visit([&](const auto &spec) { return buildBlock(b, spec, input); },
                 branch.block);
  if (branch.normAfter)
    result = b.norm("post_norm", result);
  result = b.scale("scale", result, branch.factor);
  if (branch.isShortcut) {
    shortcut = result;
    return;
  }

  Value &sum = stream->value;
  sum = b.scale("stream_scale", branch.streamTakesNorm ? normed : sum,
                branch.streamFactor);
  stream->add(result);
  if (branch.normsSum)
    sum = b.norm("norm", sum);
  if (!branch.laurelRank)
    return;
  b.enter("laurel");
  Value wide = b.linear({"right", getWidth(sum)},
                        b.linear({"left", branch.laurelRank}, normed));
  sum = b.scale("scale",
                b.add("add", sum, b.add("add", normed, b.norm("norm", wide))),
                1 / std::numbers::sqrt2);
}

void LayerBuilder::build(const LayerSpec &layer) {
  b.moduleParts = layer.moduleParts;
  Value earlierShortcut = std::exchange(shortcut, Value());
  stream->beginLayer();
  Value extra = layer.shared ? buildShared(*layer.shared) : Value();
  for (const BranchSpec &branch : layer.branches)
    buildBranch(branch, std::exchange(extra, Value()));
  if (earlierShortcut) {
    b.enter("moe");
    stream->add(earlierShortcut);
  }
  stream->endLayer();
  if (!b.getModel().layerScalar)
    return;
  b.enter("layer");
  stream->value =
      b.scale("scale", stream->value, 1,
              b.vector({.role = "scale", .shape = {1}, .isBuffer = true}));
}

Value rlx::buildLayers(GraphBuilder &b, ArrayRef<LayerSpec> layers,
                       int64_t first, Value input) {
  LayerBuilder builder(b, input);
  for (auto [index, layer] : llvm::enumerate(layers)) {
    b.enterLayer(first + static_cast<int64_t>(index));
    builder.build(layer);
  }
  b.enterLayer(std::nullopt);
  b.enter("head");
  return builder.finish();
}
