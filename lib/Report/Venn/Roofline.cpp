//===- Roofline.cpp - Sites under the roofs of a device -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Support/Numbers.h"
#include "VennFigures.h"
#include "VennWording.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace rlx;

static constexpr double height = 500;
static constexpr Box plot{84, 52, figureWidth - 84 - 210, height - 52 - 60};
static constexpr Font muted{12, Font::Face::Regular, Ink::Muted};
/// Foreign IR can have a site for every op.
static constexpr size_t mostMarkers = 200, mostLabels = 10;

static bool isPlottable(const SiteRow &row) {
  return row.cost.flops > 0 && row.cost.bytes > 0 && row.cost.timeUs > 0;
}
static double getIntensity(const Cost &cost) { return cost.flops / cost.bytes; }
static double getTflops(const Cost &cost) {
  return cost.flops / cost.timeUs / 1e6;
}

//===----------------------------------------------------------------------===//
// Axes and roofs
//===----------------------------------------------------------------------===//

namespace {
/// From one power of ten to another.
struct Decades {
  int first = std::numeric_limits<int>::max();
  int last = std::numeric_limits<int>::min();

  /// With some room, so that no marker sits on the frame.
  void include(double value) {
    first = std::min<int>(first, std::floor(std::log10(value) - 0.15));
    last = std::max<int>(last, std::ceil(std::log10(value) + 0.15));
  }
  double getFraction(double value) const {
    return (std::log10(value) - first) / (last - first);
  }
  /// The powers to label, few enough for the labels to stay apart.
  std::vector<int> getTicks() const {
    std::vector<int> ticks;
    for (int power = first; power <= last; power += 1 + (last - first) / 12)
      ticks.push_back(power);
    return ticks;
  }
};

struct Axes {
  Decades intensity, tflops;

  Spot locate(double x, double y) const {
    return {plot.x + plot.width * intensity.getFraction(x),
            plot.bottom() - plot.height * tflops.getFraction(y)};
  }
};
} // namespace

static double getTeraBytesPerSecond(const Device &device) {
  return device.bandwidthGBps / 1e3;
}

/// The same for every run, so that a switch shows how the sites move.
static Axes chooseAxes(const Venn &venn) {
  Axes axes;
  auto include = [&](double intensity, double tflops) {
    axes.intensity.include(intensity);
    axes.tflops.include(tflops);
  };
  double slope = getTeraBytesPerSecond(*venn.device);
  for (double peak : llvm::make_second_range(venn.device->peakTflops))
    include(peak / slope, peak);
  for (const Run &run : venn.runs)
    for (const SiteRow &row : llvm::make_filter_range(run.sites, isPlottable))
      include(getIntensity(row.cost), getTflops(row.cost));
  return axes;
}

static std::string namePower(int power) {
  return std::abs(power) > 4
             ? "1e" + std::to_string(power)
             : withDecimals(std::pow(10, power), std::max(0, -power));
}

static void drawAxes(Svg &svg, const Axes &axes) {
  for (int power : axes.intensity.getTicks()) {
    double x = axes.locate(std::pow(10, power), 1).x;
    svg.line({{x, plot.y}, {x, plot.bottom()}}, Ink::Rule);
    svg.text({x, plot.bottom() + 16}, namePower(power), muted,
             Svg::Align::Centre);
  }
  for (int power : axes.tflops.getTicks()) {
    double y = axes.locate(1, std::pow(10, power)).y;
    svg.line({{plot.x, y}, {plot.right(), y}}, Ink::Rule);
    svg.text({plot.x - 10, y}, namePower(power), muted, Svg::Align::Right);
  }
  svg.text({plot.x - 10, plot.y - 26}, "TFLOP/s", {}, Svg::Align::Right);
  svg.text({plot.x + plot.width / 2, plot.bottom() + 40},
           "FLOPs per byte moved", {}, Svg::Align::Centre);
}

/// Small boxes that together cover a line.
static std::vector<Box> coverLine(Spot from, Spot to) {
  int steps =
      1 + static_cast<int>(std::hypot(to.x - from.x, to.y - from.y) / 6);
  std::vector<Box> boxes;
  for (int step = 0; step <= steps; ++step)
    boxes.push_back(Box::around({from.x + (to.x - from.x) * step / steps,
                                 from.y + (to.y - from.y) * step / steps},
                                4, 4));
  return boxes;
}

namespace {
/// What a new label keeps clear of. Its leader line may cross shapes.
struct Obstacles {
  std::vector<Box> shapes, labels;
};
} // namespace

static void drawRoofs(Svg &svg, const Axes &axes, const Device &device,
                      Obstacles &taken) {
  auto drawRoof = [&](Spot from, Spot to) {
    svg.line({from, to}, Ink::Text);
    llvm::append_range(taken.shapes, coverLine(from, to));
  };
  std::map<double, std::vector<StringRef>, std::greater<>> units;
  for (auto [unit, peak] : device.peakTflops)
    units[peak].push_back(stringify(unit));

  double slope = getTeraBytesPerSecond(device), labelY = 0;
  for (const auto &[peak, names] : units) {
    Spot ridge = axes.locate(peak / slope, peak);
    drawRoof(ridge, {plot.right(), ridge.y});
    labelY = std::max(ridge.y, labelY + muted.getLineHeight());
    std::string label =
        llvm::join(names, ", ") + ": " + shortest(peak) + " TFLOP/s";
    svg.text({plot.right() + 10, labelY},
             muted.fit(label, figureWidth - plot.right() - 20), muted);
  }

  double start = std::max(std::pow(10, axes.intensity.first),
                          std::pow(10, axes.tflops.first) / slope);
  double top = units.begin()->first;
  Spot foot = axes.locate(start, start * slope);
  Spot ridge = axes.locate(top / slope, top);
  drawRoof(foot, ridge);

  std::string label = "memory: " + shortest(device.bandwidthGBps) + " GB/s";
  double width = muted.measure(label);
  // Near the ridge, where large batches are, it would take the sites' room.
  Spot middle{(foot.x + ridge.x) / 2, (foot.y + ridge.y) / 2};
  Spot end{std::max(plot.x + width + 8, middle.x - 26), middle.y - 20};
  svg.text(end, label, muted, Svg::Align::Right);
  taken.labels.push_back({end.x - width, end.y - 9, width, 18});
}

//===----------------------------------------------------------------------===//
// Markers
//===----------------------------------------------------------------------===//

static void drawMarker(Svg &svg, Outcome outcome, Spot at, double radius) {
  auto draw = [&](Ink ink, std::vector<Spot> corners) {
    for (Spot &corner : corners)
      corner = {at.x + radius * corner.x, at.y + radius * corner.y};
    svg.polygon(corners, wash(ink));
  };
  switch (outcome) {
  case Outcome::Native:
    return svg.circle(at, radius, wash(Ink::Green));
  case Outcome::Padded:
    return draw(Ink::Blue, {{-.9, -.9}, {.9, -.9}, {.9, .9}, {-.9, .9}});
  case Outcome::Fallback:
    return draw(Ink::Amber, {{-1.1, -.8}, {1.1, -.8}, {0, 1.2}});
  case Outcome::OffByDefault:
    return draw(Ink::Purple, {{-1.1, .8}, {1.1, .8}, {0, -1.2}});
  case Outcome::Missing:
    return draw(Ink::Red, {{-1, -.6},
                           {-.6, -1},
                           {0, -.4},
                           {.6, -1},
                           {1, -.6},
                           {.4, 0},
                           {1, .6},
                           {.6, 1},
                           {0, .4},
                           {-.6, 1},
                           {-1, .6},
                           {-.4, 0}});
  case Outcome::Unknown:
    return draw(Ink::Muted, {{-1.2, 0}, {0, -1.2}, {1.2, 0}, {0, 1.2}});
  }
}

static void drawLegend(Svg &svg, const Run &run,
                       ArrayRef<const SiteRow *> plotted) {
  constexpr double y = 26;
  std::set<Outcome> outcomes;
  for (const SiteRow *row : plotted)
    outcomes.insert(row->match.outcome);
  double x = plot.x + 24;
  for (Outcome outcome : outcomes) {
    drawMarker(svg, outcome, {x, y}, 6);
    svg.text({x + 13, y}, nameOutcome(outcome));
    x += Font().measure(nameOutcome(outcome)) + 40;
  }

  size_t leftOut = run.sites.size() - plotted.size();
  if (leftOut == 0)
    return;
  llvm::SmallPtrSet<const SiteRow *, 32> shown(llvm::from_range, plotted);
  double share =
      run.sumShares([&](const SiteRow &row) { return !shown.contains(&row); });
  svg.text({figureWidth - 20, y},
           "Not shown: " + printCount(leftOut, "site") +
               (plotted.size() == mostMarkers ? ", short or" : "") +
               " with no FLOPs counted, " + percent(share) + " of the step",
           muted, Svg::Align::Right);
}

static std::string describeSite(const SiteRow &row) {
  return row.name + ": " + nameOutcome(row.match.outcome).str() + "\n" +
         withDecimals(row.cost.timeUs) + " µs, " + percent(row.share) +
         " of the step\n" + withDecimals(getIntensity(row.cost), 2) +
         " FLOPs per byte, " + withDecimals(getTflops(row.cost), 2) +
         " TFLOP/s";
}

//===----------------------------------------------------------------------===//
// Labels
//===----------------------------------------------------------------------===//

namespace {
/// Sites of one outcome whose markers cannot be told apart.
struct Cluster {
  const SiteRow *longest;
  Spot at;
  size_t others = 0;
  double share = 0;
};
} // namespace

static void addToCluster(std::vector<Cluster> &clusters, const SiteRow &row,
                         Spot at) {
  auto cluster = llvm::find_if(clusters, [&](const Cluster &other) {
    return other.longest->match.outcome == row.match.outcome &&
           std::hypot(other.at.x - at.x, other.at.y - at.y) < 5;
  });
  if (cluster == clusters.end())
    return clusters.push_back({&row, at, 0, row.share});
  ++cluster->others;
  cluster->share += row.share;
}

static bool hits(Box box, ArrayRef<Box> others) {
  return llvm::any_of(others, [&](Box other) { return box.overlaps(other); });
}

static Spot getNearest(Box box, Spot to) {
  return {std::clamp(to.x, box.x, box.right()),
          std::clamp(to.y, box.y, box.bottom())};
}

/// The nearest free place in the plot, if there is one.
static std::optional<Box> findRoom(Spot at, double width, double height,
                                   const Obstacles &taken) {
  // Roofs rise to the right, so these two corners come first.
  constexpr Spot directions[] = {{.7, .7},  {-.7, -.7}, {0, 1}, {0, -1},
                                 {-.7, .7}, {.7, -.7},  {1, 0}, {-1, 0}};
  for (int distance = 22; distance < 200; distance += 12) {
    for (auto [dx, dy] : directions) {
      auto sign = [](double value) { return (value > 0) - (value < 0); };
      Box box = Box::around({at.x + dx * distance + sign(dx) * width / 2,
                             at.y + dy * distance + sign(dy) * height / 2},
                            width, height);
      auto crossesLabel = [&](Box part) { return hits(part, taken.labels); };
      if (plot.contains(box) && !hits(box, taken.shapes) &&
          !hits(box, taken.labels) &&
          llvm::none_of(coverLine(at, getNearest(box, at)), crossesLabel))
        return box;
    }
  }
  return std::nullopt;
}

static void labelCluster(Svg &svg, const Cluster &cluster, Obstacles &taken) {
  constexpr Font font{12};
  std::string label = font.fit(cluster.longest->name, 180);
  if (cluster.others > 0)
    label += " and " + std::to_string(cluster.others) + " more";
  label += ": " + percent(cluster.share);
  // Markers of several outcomes can lie on one spot.
  if (Outcome outcome = cluster.longest->match.outcome;
      outcome != Outcome::Native)
    label += ", " + nameOutcome(outcome).str();
  std::optional<Box> box = findRoom(cluster.at, font.measure(label) + 8,
                                    font.getLineHeight() + 2, taken);
  if (!box)
    return;
  Spot nearest = getNearest(*box, cluster.at);
  svg.line({cluster.at, nearest}, Ink::Muted);
  svg.text({box->x + 4, box->y + box->height / 2}, label, font);
  taken.labels.push_back(*box);
  llvm::append_range(taken.shapes, coverLine(cluster.at, nearest));
}

Svg rlx::drawRoofline(const Venn &venn, const Run &run) {
  Svg svg(figureWidth, height, "Roofline plot of " + nameRun(run.step));
  Axes axes = chooseAxes(venn);
  Obstacles taken;
  drawAxes(svg, axes);
  drawRoofs(svg, axes, *venn.device, taken);

  std::vector<const SiteRow *> plotted;
  std::vector<Cluster> clusters;
  for (const SiteRow &row : llvm::make_filter_range(run.sites, isPlottable)) {
    if (plotted.size() == mostMarkers)
      break;
    Spot at = axes.locate(getIntensity(row.cost), getTflops(row.cost));
    double radius = 4 + 11 * std::sqrt(row.share);
    svg.group(describeSite(row),
              [&] { drawMarker(svg, row.match.outcome, at, radius); });
    taken.shapes.push_back(Box::around(at, 2.4 * radius, 2.4 * radius));
    plotted.push_back(&row);
    addToCluster(clusters, row, at);
  }
  drawLegend(svg, run, plotted);

  llvm::stable_sort(clusters, [](const Cluster &a, const Cluster &b) {
    return a.share > b.share;
  });
  for (const Cluster &cluster : ArrayRef(clusters).take_front(mostLabels))
    if (cluster.share >= 0.001 ||
        cluster.longest->match.outcome != Outcome::Native)
      labelCluster(svg, cluster, taken);
  return svg;
}
