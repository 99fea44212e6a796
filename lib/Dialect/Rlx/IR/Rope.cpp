//===- Rope.cpp - The angles of rotary embeddings -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// The rules are those of modeling_rope_utils.py in transformers 5.17.

#include "Rlx/Dialect/Rope.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace rlx;

namespace {
class Scaler {
public:
  explicit Scaler(RopeOp op) : op(op), params(op.getScalingParamsAttr()) {}
  FailureOr<RopeTable> run();

private:
  std::optional<double> find(StringRef name) const {
    auto number = params ? params.getAs<FloatAttr>(name) : nullptr;
    return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
  }
  /// Zero counts as absent.
  double findOr(StringRef name, double absent) const {
    double value = find(name).value_or(0);
    return value == 0 ? absent : value;
  }
  double require(StringRef name);
  double getTrainedLength() {
    double length = findOr("original_max_position_embeddings", 0);
    return length > 0 ? length : require("max_position_embeddings");
  }
  double getFactor() {
    return find("factor")
               ? require("factor")
               : require("max_position_embeddings") / getTrainedLength();
  }

  /// Each plain frequency, times what `getRatio` gives for it and its index.
  SmallVector<float> scale(function_ref<double(double, int64_t)> getRatio);
  SmallVector<float> divideByList(StringRef name);
  RopeTable getYarn();
  RopeTable getLongRope();
  RopeTable getLlama3();
  RopeTable get();

  RopeOp op;
  DictionaryAttr params;
  std::string lacking;
};
} // namespace

double Scaler::require(StringRef name) {
  double value = find(name).value_or(0);
  if (!(value > 0))
    lacking = "a positive " + name.str();
  return value > 0 ? value : 1;
}

SmallVector<float>
Scaler::scale(function_ref<double(double, int64_t)> getRatio) {
  int64_t pairs = op.getRotatedWidth() / 2;
  SmallVector<float> frequencies;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    double plain =
        std::pow(op.getTheta().convertToDouble(),
                 -static_cast<double>(pair) / static_cast<double>(pairs));
    frequencies.push_back(static_cast<float>(plain * getRatio(plain, pair)));
  }
  return frequencies;
}

SmallVector<float> Scaler::divideByList(StringRef name) {
  auto list = params.getAs<DenseF64ArrayAttr>(name);
  if (list && 2 * list.size() == op.getRotatedWidth())
    return scale([&](double, int64_t pair) { return 1 / list[pair]; });
  lacking = "one " + name.str() + " per pair";
  return {};
}

RopeTable Scaler::getYarn() {
  double factor = getFactor();
  auto width = static_cast<double>(op.getRotatedWidth());
  // The pair that turns this many times over the trained length.
  auto findPair = [&](double turns) {
    return width *
           std::log(getTrainedLength() / (turns * 2 * std::numbers::pi)) /
           (2 * std::log(op.getTheta().convertToDouble()));
  };
  double low = findPair(findOr("beta_fast", 32));
  double high = findPair(findOr("beta_slow", 1));
  if (find("truncate").value_or(1) != 0) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, width - 1);
  double span = low == high ? 0.001 : high - low;

  auto sharpen = [&](double weight) {
    return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
  };
  double own = findOr("mscale", 0);
  double all = findOr("mscale_all_dim", 0);
  return {scale([&](double, int64_t pair) {
            return std::lerp(
                1.0, 1 / factor,
                std::clamp((static_cast<double>(pair) - low) / span, 0.0, 1.0));
          }),
          find("attention_factor")
              .value_or(own != 0 && all != 0 ? sharpen(own) / sharpen(all)
                                             : sharpen(1))};
}

RopeTable Scaler::getLongRope() {
  double length = getTrainedLength();
  return {divideByList("short_factor"),
          find("attention_factor")
              .value_or(std::sqrt(1 + std::log(std::max(getFactor(), 1.0)) /
                                          std::log(length))),
          length, divideByList("long_factor")};
}

RopeTable Scaler::getLlama3() {
  double low = require("low_freq_factor");
  double high = require("high_freq_factor");
  return {scale([&](double plain, int64_t) {
    double turns = getTrainedLength() * plain / (2 * std::numbers::pi);
    return std::lerp(1 / require("factor"), 1.0,
                     std::clamp((turns - low) / (high - low), 0.0, 1.0));
  })};
}

RopeTable Scaler::get() {
  auto unscaled = [](double, int64_t) { return 1.0; };
  switch (op.getScaling()) {
  case RopeScaling::None:
    return {scale(unscaled)};
  case RopeScaling::Linear:
    return {scale([&](double, int64_t) { return 1 / require("factor"); })};
  case RopeScaling::Dynamic:
    // Hunyuan's stretches theta once and for all.
    if (findOr("alpha", 0) != 0)
      return {scale([&](double, int64_t pair) {
        int64_t last = std::max<int64_t>(op.getRotatedWidth() / 2 - 1, 1);
        return std::pow(require("alpha"),
                        -static_cast<double>(pair) / static_cast<double>(last));
      })};
    return {.frequencies = scale(unscaled),
            .shortLength = require("max_position_embeddings"),
            .growth = require("factor")};
  case RopeScaling::Yarn:
    return getYarn();
  case RopeScaling::Llama3:
    return getLlama3();
  case RopeScaling::LongRope:
    return getLongRope();
  case RopeScaling::Proportional:
    return {scale([&](double, int64_t pair) {
      double turning =
          std::floor(find("partial_rotary_factor").value_or(1) *
                     static_cast<double>(op.getRotatedWidth()) / 2);
      return static_cast<double>(pair) < turning ? 1 / findOr("factor", 1) : 0;
    })};
  }
  llvm_unreachable("unknown scaling");
}

FailureOr<RopeTable> Scaler::run() {
  RopeTable table = get();
  if (lacking.empty())
    return table;
  return op.emitOpError() << stringifyEnum(op.getScaling()) << " scaling needs "
                          << lacking;
}

FailureOr<RopeTable> rlx::getRopeTable(RopeOp op) { return Scaler(op).run(); }
