//===- Streams.cpp - How blocks read and write the residual stream --------===//
// SPDX-License-Identifier: Apache-2.0

#include "Streams.h"

using namespace mlir;
using namespace rlx;

static Value mix(GraphBuilder &b, StringRef role, Value streams, Value mixing,
                 Value branch, Value gains, bool unitOffset) {
  return MixStreamsOp::create(b, streams.getType(), streams, mixing, branch,
                              gains, getWidth(streams) / b.getModel().hidden,
                              unitOffset, b.site(role));
}

namespace {
/// Several streams, which each block reads and writes by learned weights.
class HyperConnections : public Stream {
public:
  HyperConnections(GraphBuilder &b, const HyperConnectionSpec &spec,
                   Value input)
      : Stream(b,
               b.concat("hc_expand", SmallVector<Value>(spec.streams, input))),
        spec(spec) {}

  Value read() override {
    SmallVector<int64_t> widths{spec.streams};
    if (spec.iterations)
      widths.push_back(spec.streams * spec.streams);
    last = connect("hc_pre", widths);
    return last.getResult();
  }

  void add(Value branch) override {
    ValueRange own = last.getCoefficients();
    value = mix(b, "hc_post", value, own.size() > 1 ? own[1] : Value(), branch,
                own[0], /*unitOffset=*/false);
  }

  Value finish() override { return connect("hc_head", {}).getResult(); }

private:
  HyperConnectOp connect(StringRef role, ArrayRef<int64_t> widths) {
    int64_t logits = spec.streams + llvm::sum_of(widths);
    Value weight = b.vector({.role = "hc_weight",
                             .shape = {logits, getWidth(value)},
                             .element = Element::F32});
    Value base = b.vector(
        {.role = "hc_base", .shape = {logits}, .element = Element::F32});
    Value scale = b.vector({.role = "hc_scale",
                            .shape = {std::ssize(widths) + 1},
                            .element = Element::F32});
    auto types = llvm::map_to_vector(widths, [&](int64_t width) -> Type {
      return b.rows(width, Element::F32);
    });
    bool isHead = widths.empty();
    return HyperConnectOp::create(
        b, b.rows(b.getModel().hidden), types, value, weight, base, scale,
        b.getModel().norm.epsilon, spec.floor, isHead ? 0 : spec.gain,
        isHead ? 0 : spec.gainFloor, isHead ? 0 : spec.iterations,
        b.site(role));
  }

  HyperConnectionSpec spec;
  HyperConnectOp last;
};

/// The sum is saved and started afresh every few layers, and each block attends
/// to the saved sums and the running one.
class AttentionResiduals : public Stream {
public:
  AttentionResiduals(GraphBuilder &b, const AttentionResidualSpec &spec,
                     Value input)
      : Stream(b, input), period(spec.period) {}

  void beginLayer() override { savesNext = b.getLayer() % period == 0; }

  Value read() override {
    SmallVector<Value> sources(saved);
    sources.push_back(value);
    int64_t width = getWidth(value);
    Value norm = b.vector(
        {.role = "residual_norm", .shape = {width}, .suffix = "weight"});
    Value query = b.vector(
        {.role = "residual_query", .shape = {width}, .suffix = "weight"});
    return AttendResidualsOp::create(b, value.getType(), sources, norm, query,
                                     b.getModel().norm.epsilon,
                                     b.site("attend_residuals"));
  }

  void add(Value branch) override {
    if (std::exchange(savesNext, false))
      saved.push_back(std::exchange(value, branch));
    else
      Stream::add(branch);
  }

  Value finish() override { return read(); }

private:
  int64_t period;
  bool savesNext = false;
  SmallVector<Value> saved;
};

/// A layer runs on the first of several streams. The others are predicted, and
/// then corrected by how far the first one's prediction was off.
class AltUp : public Stream {
public:
  AltUp(GraphBuilder &b, const AltUpSpec &spec, Value input)
      : Stream(b, input), spec(spec) {
    streams = b.concat("altup_concat",
                       projectOthers(SmallVector<Value>(spec.streams, input)));
  }

  void beginLayer() override {
    b.enter("altup");
    Value mixing = getCoefficients("prediction", spec.streams * spec.streams,
                                   splitFirst()[0]);
    streams = mix(b, "predict", streams, mixing, Value(), Value(),
                  /*unitOffset=*/true);
    value = predicted = splitFirst()[0];
  }

  void endLayer() override {
    b.enter("altup");
    Value error = b.add("error", value, b.scale("negate", predicted, -1));
    streams = mix(b, "correct", streams, Value(), error,
                  getCoefficients("correction", spec.streams, value),
                  /*unitOffset=*/true);
    SmallVector<Value> parts = splitFirst();
    Value first = spec.scalesOutput
                      ? b.scale("output_scale", parts[0], 1,
                                b.vector({"output_scale", {getWidth(value)}}))
                      : parts[0];
    b.enter("layer_embed");
    Value embedded = b.norm("post_norm", buildBlock(b, spec.embedding, first));
    streams =
        b.concat("concat", {parts[0], mix(b, "add", parts[1], Value(), embedded,
                                          Value(), /*unitOffset=*/false)});
  }

  Value finish() override {
    SmallVector<Value> all = projectOthers(
        b.split(streams, SmallVector<int64_t>(spec.streams, getWidth(value))));
    Value sum = all.front();
    for (Value other : llvm::drop_begin(all))
      sum = b.add("altup_add", sum, other);
    return b.scale("altup_mean", sum, 1 / static_cast<double>(spec.streams));
  }

private:
  /// Each stream but the first is projected, and given the first's magnitude.
  SmallVector<Value> projectOthers(SmallVector<Value> all) {
    constexpr double leastMeanSquare = 1e-5;
    for (auto [index, other] : llvm::enumerate(llvm::drop_begin(all))) {
      b.moduleParts["n"] = std::to_string(index);
      other = MatchRmsOp::create(
          b, other.getType(), b.linear({"altup_proj", getWidth(other)}, other),
          all.front(), leastMeanSquare, b.site("altup_match"));
    }
    return all;
  }

  SmallVector<Value> splitFirst() {
    return b.split(streams,
                   {getWidth(value), getWidth(streams) - getWidth(value)});
  }

  Value getCoefficients(const char *role, int64_t count, Value first) {
    Value input = b.scale("router_scale", b.norm("router_norm", first),
                          1 / static_cast<double>(getWidth(first)));
    Value logits = b.linear(
        {.role = "router", .width = spec.streams, .kind = ModuleKind::Router},
        input);
    return b.linear({.role = role, .width = count, .kind = ModuleKind::Router},
                    b.activate("router_act", {ActivationKind::Tanh}, logits,
                               Value(), spec.streams));
  }

  AltUpSpec spec;
  Value streams, predicted;
};
} // namespace

std::unique_ptr<Stream> Stream::create(GraphBuilder &b, Value input) {
  const StreamSpec &spec = b.getModel().stream;
  if (const auto *hyper = std::get_if<HyperConnectionSpec>(&spec))
    return std::make_unique<HyperConnections>(b, *hyper, input);
  if (const auto *residuals = std::get_if<AttentionResidualSpec>(&spec))
    return std::make_unique<AttentionResiduals>(b, *residuals, input);
  if (const auto *altUp = std::get_if<AltUpSpec>(&spec))
    return std::make_unique<AltUp>(b, *altUp, input);
  return std::make_unique<Stream>(b, input);
}
