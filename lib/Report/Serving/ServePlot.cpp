//===- ServePlot.cpp - Throughput against latency -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Cost/ModelSections.h"
#include "Report/Page/Phrases.h"
#include "Rlx/Support/PortableMath.h"
#include "ServeReport.h"
#include "Support/Numbers.h"

using namespace rlx;

static constexpr double width = 960, height = 480;
static constexpr Box frame{84, 52, width - 84 - 170, height - 52 - 60};
static constexpr Font muted{12, Font::Face::Regular, Ink::Muted};
/// Red is kept for what is blocked.
static constexpr Ink inks[] = {Ink::Blue,   Ink::Green, Ink::Amber,
                               Ink::Purple, Ink::Text,  Ink::Muted};

namespace {
/// A logarithmic axis, with some room at both ends.
struct LogScale {
  double low = INFINITY, high = 0;

  void include(double value) {
    low = std::min(low, value / 1.25);
    high = std::max(high, value * 1.25);
  }
  double getFraction(double value) const {
    return portable::log2(value / low) / portable::log2(high / low);
  }
  /// Round values, which are sparser on a longer axis.
  std::vector<double> getTicks() const {
    std::vector<double> steps{1}, ticks;
    if (high / low < 16)
      steps = {1, 1.5, 2, 3, 4, 5, 7};
    else if (high / low < 2000)
      steps = {1, 2, 5};
    // Whole powers of ten are exact, and so print without noise.
    constexpr int64_t unit = 1'000'000;
    for (int64_t power = 1; power < unit * unit * unit; power *= 10)
      for (double step : steps)
        if (double tick = step * static_cast<double>(power) / unit;
            tick >= low && tick <= high)
          ticks.push_back(tick);
    return ticks;
  }
};

struct PlotScales {
  LogScale latency, throughput;

  double getX(double ms) const {
    return frame.x + frame.width * latency.getFraction(ms);
  }
  double getY(double tokens) const {
    return frame.bottom() - frame.height * throughput.getFraction(tokens);
  }
};
} // namespace

static double getMs(const ServingPoint &point, LatencyAxis axis) {
  RequestLatency latency = point.latency.value_or(RequestLatency());
  return (axis == LatencyAxis::Tpot ? latency.tpotUs : latency.ttftUs) / 1e3;
}

static void drawGrid(Svg &svg, const PlotScales &scales, StringRef title) {
  for (double tick : scales.latency.getTicks()) {
    double x = scales.getX(tick);
    svg.line({{x, frame.y}, {x, frame.bottom()}}, Ink::Rule);
    svg.text({x, frame.bottom() + 16}, shortest(tick), muted,
             Svg::Align::Centre);
  }
  for (double tick : scales.throughput.getTicks()) {
    double y = scales.getY(tick);
    svg.line({{frame.x, y}, {frame.right(), y}}, Ink::Rule);
    svg.text({frame.x - 10, y}, shortest(tick), muted, Svg::Align::Right);
  }
  svg.text({20, frame.y - 26}, "Output tokens/s per GPU");
  svg.text({frame.x + frame.width / 2, frame.bottom() + 40}, title, {},
           Svg::Align::Centre);
}

static void drawMarker(Svg &svg, Spot at, Ink ink, bool isBlocked) {
  if (!isBlocked)
    return svg.circle(at, 4.5, solid(ink));
  svg.polygon(
      {{at.x - 7, at.y}, {at.x, at.y - 7}, {at.x + 7, at.y}, {at.x, at.y + 7}},
      wash(Ink::Red));
}

static std::string describePoint(const ServingPoint &point) {
  return nameLayout(point.layout, " ") + " at concurrency " +
         std::to_string(point.concurrency) + ": " +
         stringify(point.judgement.verdict).str() + "\nTPOT " +
         rounded(getMs(point, LatencyAxis::Tpot)) + " ms, TTFT " +
         rounded(getMs(point, LatencyAxis::Ttft)) + " ms\n" +
         rounded(point.getTokensPerSecondPerGpu()) + " tokens/s per GPU";
}

/// Beside the marker, unless all such places are taken.
static void addLabel(Svg &svg, Spot at, StringRef label, Ink ink,
                     std::vector<Box> &taken) {
  Font font{11, Font::Face::Regular, ink};
  double length = font.measure(label);
  for (auto [dx, dy] : {Spot{-1, -1}, Spot{1, 1}, Spot{1, -1}, Spot{-1, 1}}) {
    Spot centre{at.x + dx * (length / 2 + 6), at.y + dy * 11};
    Box box = Box::around(centre, length, font.getLineHeight());
    if (llvm::any_of(taken, [&](Box other) { return box.overlaps(other); }))
      continue;
    svg.text(centre, label, font, Svg::Align::Centre);
    return taken.push_back(box);
  }
}

Svg rlx::drawThroughput(ArrayRef<const ServingPoint *> points, LatencyAxis axis,
                        std::optional<double> limitUs) {
  StringRef title = axis == LatencyAxis::Tpot ? "Time per output token, ms"
                                              : "Time to first token, ms";
  Svg svg(width, height, "Throughput against latency");
  PlotScales scales;
  std::map<int64_t, std::vector<const ServingPoint *>> byGpus;
  for (const ServingPoint *point : points) {
    // The legend has room for no more, and the fewest GPUs come first.
    if (byGpus.size() == std::size(inks) &&
        !byGpus.contains(point->layout.countRanks()))
      break;
    byGpus[point->layout.countRanks()].push_back(point);
    scales.latency.include(getMs(*point, axis));
    scales.throughput.include(point->getTokensPerSecondPerGpu());
  }
  if (limitUs)
    scales.latency.include(*limitUs / 1e3);
  drawGrid(svg, scales, title);
  if (limitUs) {
    double x = scales.getX(*limitUs / 1e3);
    svg.line({{x, frame.y}, {x, frame.bottom()}}, dashed(Ink::Text));
    svg.text({x, frame.y - 10}, "limit", muted, Svg::Align::Centre);
  }

  auto locate = [&](const ServingPoint *point) {
    return Spot{scales.getX(getMs(*point, axis)),
                scales.getY(point->getTokensPerSecondPerGpu())};
  };
  auto isBlocked = [](const ServingPoint *point) {
    return point->judgement.verdict == ModelVerdict::Blocked;
  };
  std::vector<Box> taken;
  for (const auto &own : llvm::make_second_range(byGpus))
    for (const ServingPoint *point : own)
      taken.push_back(Box::around(locate(point), 8, 7));

  Spot legend{frame.right() + 28, frame.y + 6};
  auto addLegend = [&](StringRef text, Ink ink, bool blocked) {
    drawMarker(svg, legend, ink, blocked);
    svg.text({legend.x + 14, legend.y}, text);
    legend.y += 24;
  };
  for (auto [entry, ink] : llvm::zip_first(byGpus, inks)) {
    const auto &[gpus, own] = entry;
    // The first point of each concurrency is its best.
    std::map<int64_t, Spot> best;
    for (const ServingPoint *point : own)
      best.try_emplace(point->concurrency, locate(point));
    if (best.size() > 1)
      svg.line(llvm::to_vector(llvm::make_second_range(best)), ink);
    for (const ServingPoint *point : own)
      svg.group(describePoint(*point),
                [&] { drawMarker(svg, locate(point), ink, isBlocked(point)); });
    for (auto [concurrency, at] : best)
      addLabel(svg, at, std::to_string(concurrency), ink, taken);
    addLegend(printCount(gpus, "GPU"), ink, /*blocked=*/false);
  }
  if (llvm::any_of(points, isBlocked))
    addLegend("blocked", Ink::Red, /*blocked=*/true);
  svg.text({legend.x - 6, legend.y + 4}, "Labels: concurrency", muted);
  return svg;
}
