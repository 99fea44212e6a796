//===- ExpertLoad.cpp - What routing gives the busiest rank ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ExpertLoad.h"

#include "Rlx/Support/PortableMath.h"

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

using namespace rlx;

namespace {
/// Of the rows of one expert.
struct Distribution {
  double deviation, most;
  /// Shares of the experts: those with a row, those with one after rounding,
  /// and those that then get one of the rows left over.
  double active, rounded, refilled = 0;
};
} // namespace

static Distribution describeUniform(const ExpertsShape &shape) {
  double chance = shape.topK / shape.experts;
  double active = chance < 1 ? 1 - portable::pow(1 - chance, shape.tokens) : 1;
  return {std::sqrt(shape.tokens * chance * (1 - chance)), shape.tokens, active,
          active};
}

/// By the quantiles of a power law, scaled to the mean.
static Distribution describePowerLaw(const ExpertsShape &shape,
                                     double exponent) {
  constexpr int count = 32;
  double mean = shape.tokens * shape.topK / shape.experts;
  double spread = mean > 1 ? std::max(0.8 * shape.tokens, 1.0) : 200;
  double range = portable::pow(spread, 1 - exponent) - 1;
  std::array<double, count> loads;
  for (int i = 0; i < count; ++i)
    loads[i] = portable::pow(range * (i + 0.5) / count + 1, 1 / (1 - exponent));
  double scale =
      mean * count / std::accumulate(loads.begin(), loads.end(), 0.0);

  Distribution result{};
  double sum = 0, squares = 0, placed = 0;
  for (double load : loads) {
    placed += std::round(load * scale) / count;
    load = std::min(load * scale, shape.tokens);
    sum += load / count;
    squares += load * load / count;
    result.active += std::min(load, 1.0) / count;
    result.rounded += load >= 0.5 ? 1.0 / count : 0;
    result.most = std::ceil(load);
  }
  result.active = std::min(result.active, 1.0);
  result.refilled = std::max(mean - placed - result.rounded, 0.0);
  double sampling = mean < 1 ? result.active * (1 - result.active) / 2 : 0;
  result.deviation = std::sqrt(std::max(squares - sum * sum, 0.0) + sampling);
  return result;
}

ExpertLoad rlx::estimateLoad(const ExpertsShape &shape) {
  double local = shape.experts / shape.ranks;
  double evenRows = shape.tokens * shape.topK / shape.ranks;
  if (shape.routing == Routing::Balanced) {
    double rows = std::max(evenRows, 1.0), active = std::min(local, rows);
    return {rows, active, active, active};
  }
  Distribution one =
      shape.routing == Routing::Uniform
          ? describeUniform(shape)
          : describePowerLaw(shape,
                             shape.routing == Routing::PowerLaw12 ? 1.2 : 1.01);
  // About how many deviations the largest of so many normal draws is above
  // their mean.
  double lead =
      shape.ranks > 1
          ? std::sqrt(2 * std::numbers::ln2 * portable::log2(shape.ranks)) -
                0.55
          : 0;
  double rows = std::max(
      std::min({evenRows + lead * one.deviation * std::sqrt(local),
                shape.tokens * std::min(local, shape.topK), local * one.most}),
      1.0);
  auto countActive = [&](double share, double more, double most) {
    share = std::min(share, 1.0);
    // The rank with most rows need not have most experts.
    double luck = 0.7 * lead * std::sqrt(local * share * (1 - share));
    return std::max(std::min(local * share + luck + more, most), 1.0);
  };
  double most = std::min(local, rows);
  return {rows, countActive(one.active, 0, most),
          countActive(one.rounded + one.refilled, 0, most),
          countActive(one.rounded, one.refilled * shape.experts, local)};
}
