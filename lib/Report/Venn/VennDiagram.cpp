//===- VennDiagram.cpp - Kernels as two circles, with areas by time -------===//
// SPDX-License-Identifier: Apache-2.0

#include "Support/Numbers.h"
#include "VennFigures.h"
#include "VennWording.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <numbers>

using namespace rlx;
using std::numbers::pi;

static constexpr Ink targetInk = Ink::Blue, comparedInk = Ink::Green;
static constexpr double height = 440, margin = 20;
/// The circles lie in here, with names above and small regions' labels below.
static constexpr Box stage{margin, 52, 440, 316};
static constexpr double listLeft = 500;
static constexpr Font bold{14, Font::Face::Bold}, muted{.ink = Ink::Muted};

namespace {
struct Region {
  StringRef name;
  bool inTarget, inCompared;
  /// Longest first.
  std::vector<const KernelTime *> kernels;
  double timeUs = 0;

  /// A kernel of both sides has two times, and the target's is the one drawn.
  double getTime(const KernelTime &kernel) const {
    return inTarget ? *kernel.targetUs : *kernel.comparedUs;
  }
};

struct Circle {
  Spot centre;
  double radius;

  bool contains(Spot spot) const {
    return std::hypot(spot.x - centre.x, spot.y - centre.y) < radius;
  }
  double left() const { return centre.x - radius; }
  double right() const { return centre.x + radius; }
};

struct Circles {
  Circle target, compared;
};
} // namespace

static Region collectRegion(const Run &run, Region region) {
  for (const KernelTime &kernel : run.kernels) {
    if (kernel.targetUs.has_value() != region.inTarget ||
        kernel.comparedUs.has_value() != region.inCompared)
      continue;
    region.kernels.push_back(&kernel);
    region.timeUs += region.getTime(kernel);
  }
  return region;
}

static std::string describeTime(double timeUs) {
  return timeUs > 0 && timeUs < 0.05 ? "under 0.1 µs"
                                     : withDecimals(timeUs) + " µs";
}

//===----------------------------------------------------------------------===//
// The circles
//===----------------------------------------------------------------------===//

/// Of two circles whose outlines cross.
static double getLensArea(double a, double b, double distance) {
  auto getSegment = [&](double own, double other) {
    double cosine = (distance * distance + own * own - other * other) /
                    (2 * distance * own);
    double angle = 2 * std::acos(std::clamp(cosine, -1.0, 1.0));
    return own * own * (angle - std::sin(angle)) / 2;
  };
  return getSegment(a, b) + getSegment(b, a);
}

/// The lens shrinks as the circles part, but has no closed inverse.
static double findDistance(double a, double b, double lensArea) {
  if (a == 0 || b == 0)
    return a + b;
  if (lensArea == 0)
    return 1.04 * (a + b);
  double near = std::abs(a - b), far = a + b;
  for (int step = 0; step < 40; ++step) {
    double middle = (near + far) / 2;
    (getLensArea(a, b, middle) > lensArea ? near : far) = middle;
  }
  return near;
}

static Circles placeCircles(double targetOnly, double both,
                            double comparedOnly) {
  double a = std::sqrt((targetOnly + both) / pi);
  double b = std::sqrt((comparedOnly + both) / pi);
  double distance = findDistance(a, b, both);
  double span = a + distance + b;
  double scale = span > 0 ? std::min(stage.width / span,
                                     stage.height / (2 * std::max(a, b)))
                          : 0;
  double x = stage.x + stage.width / 2 + scale * (a - span / 2);
  double y = stage.y + stage.height / 2;
  return {{{x, y}, scale * a}, {{x + scale * distance, y}, scale * b}};
}

/// Halfway across the region, on the line through both centres.
static Spot getMiddle(const Region &region, const Circles &circles) {
  auto [target, compared] = circles;
  double from = compared.left(), to = target.right();
  if (!region.inCompared)
    from = target.left(), to = std::min(target.right(), compared.left());
  if (!region.inTarget)
    from = std::max(target.right(), compared.left()), to = compared.right();
  return {(from + to) / 2, target.centre.y};
}

static bool holds(const Region &region, const Circles &circles, Box box) {
  for (double x : {box.x, box.right()})
    for (double y : {box.y, box.y + box.height / 2, box.bottom()})
      if (circles.target.contains({x, y}) != region.inTarget ||
          circles.compared.contains({x, y}) != region.inCompared)
        return false;
  return true;
}

/// Within the region if there is room, and else under the stage at `spareX`.
static void labelRegion(Svg &svg, const Region &region, const Circles &circles,
                        double spareX) {
  if (region.timeUs == 0)
    return;
  std::string time = Font().fit(describeTime(region.timeUs), stage.width / 3);
  double width = std::max(bold.measure(region.name), Font().measure(time));
  Spot at = getMiddle(region, circles);
  if (!holds(region, circles, Box::around(at, width + 8, 40))) {
    svg.circle(at, 2, solid(Ink::Muted));
    svg.line({at, {at.x, stage.bottom() + 4}, {spareX, stage.bottom() + 18}},
             Ink::Muted);
    at = {spareX, stage.bottom() + 40};
  }
  svg.text({at.x, at.y - 9}, region.name, bold, Svg::Align::Centre);
  svg.text({at.x, at.y + 10}, time, {}, Svg::Align::Centre);
}

static void nameModels(Svg &svg, const Venn &venn) {
  Font font{15, Font::Face::Bold, targetInk};
  if (venn.compared.empty())
    return svg.text({stage.x + stage.width / 2, 28},
                    font.fit(venn.target.name, stage.width), font,
                    Svg::Align::Centre);
  double room = stage.width / 2 - 8;
  svg.text({stage.x, 28}, font.fit(venn.target.name, room), font);
  font.ink = comparedInk;
  std::string compared = venn.compared.size() == 1
                             ? venn.compared.front().name
                             : std::to_string(venn.compared.size()) + " models";
  svg.text({stage.right(), 28}, font.fit(compared, room), font,
           Svg::Align::Right);
}

//===----------------------------------------------------------------------===//
// The lists
//===----------------------------------------------------------------------===//

static constexpr double linePitch = 20, listRight = figureWidth - margin;

static void drawListHead(Svg &svg, const Region &region, const Run &run,
                         double y) {
  Box swatch{listLeft, y - 7, 14, 14};
  if (region.inTarget)
    svg.rect(swatch, wash(targetInk));
  if (region.inCompared)
    svg.rect(swatch, wash(comparedInk));
  svg.text({listLeft + 22, y}, region.name, bold);

  std::string summary = printCount(region.kernels.size(), "kernel");
  // Summed in the region's order, so that all of the step is exactly 100%.
  double stepUs = 0;
  for (const KernelTime &kernel : run.kernels)
    stepUs += kernel.targetUs.value_or(0);
  if (region.inTarget && region.timeUs > 0)
    summary += ", " + percent(region.timeUs / stepUs) + " of the target's step";
  svg.text({listLeft + 32 + bold.measure(region.name), y}, summary, muted);
  svg.text({listRight, y}, describeTime(region.timeUs), bold,
           Svg::Align::Right);
  svg.line({{listLeft, y + 13}, {listRight, y + 13}}, Ink::Rule);
}

/// That of the target's sites that the kernel stands for, if they agree.
static std::optional<Outcome> findOutcome(const KernelTime &kernel,
                                          const Run &run) {
  std::set<Outcome> outcomes;
  for (const SiteRow &row : run.sites) {
    const Finding *running = row.match.getRunning();
    if (!kernel.targetUs || !kernel.sites.contains(row.name) ||
        StringRef(kernel.name).split(' ').first !=
            (running ? running->family->id : row.op))
      continue;
    // What runs while another kernel is off is not itself off.
    if (running && row.match.outcome == Outcome::OffByDefault)
      return std::nullopt;
    outcomes.insert(row.match.outcome);
  }
  return outcomes.size() == 1 ? std::optional(*outcomes.begin()) : std::nullopt;
}

static void drawKernel(Svg &svg, const Region &region, const KernelTime &kernel,
                       const Run &run, double y) {
  std::string sites = llvm::join(kernel.sites, ", ");
  std::string time = describeTime(region.getTime(kernel));
  std::string tooltip = kernel.name + "\n" + sites;
  if (region.inTarget && region.inCompared)
    tooltip +=
        "\n" + describeTime(*kernel.comparedUs) + " on the compared side";

  svg.group(tooltip, [&] {
    double x = listLeft, end = listRight - Font().measure(time) - 16;
    auto append = [&](StringRef text, Font font, double spared = 0) {
      std::string shown = font.fit(text, end - spared - x);
      svg.text({x, y}, shown, font);
      x += shown.empty() ? 0 : font.measure(shown) + 10;
    };
    auto [family, values] = StringRef(kernel.name).split(' ');
    double forSites = std::min(Font().measure(sites) + 12, 180.0);
    append(family, {13, Font::Face::Bold}, forSites);
    if (std::optional<Outcome> outcome = findOutcome(kernel, run);
        outcome && outcome != Outcome::Native)
      append(nameOutcome(*outcome),
             {.ink = outcome == Outcome::Missing ? Ink::Red : Ink::Amber});
    append(values, muted, forSites);
    append(sites, {});
    svg.text({listRight, y}, time, {}, Svg::Align::Right);
  });
}

/// Takes at most `lines` under its head, and returns where the next may start.
static double drawList(Svg &svg, const Region &region, const Run &run, double y,
                       size_t lines) {
  drawListHead(svg, region, run, y);
  y += 27;
  ArrayRef kernels = region.kernels;
  size_t named = kernels.size() > lines ? lines - 1 : kernels.size();
  for (const KernelTime *kernel : kernels.take_front(named)) {
    drawKernel(svg, region, *kernel, run, y);
    y += linePitch;
  }
  if (named < kernels.size()) {
    double restUs = 0;
    for (const KernelTime *kernel : kernels.drop_front(named))
      restUs += region.getTime(*kernel);
    svg.text({listLeft, y}, printCount(kernels.size() - named, "more kernel"),
             muted);
    svg.text({listRight, y}, describeTime(restUs), muted, Svg::Align::Right);
    y += linePitch;
  }
  return y + 12;
}

Svg rlx::drawVennDiagram(const Venn &venn, const Run &run) {
  bool isAlone = venn.compared.empty();
  std::array regions{
      collectRegion(run, {isAlone ? "Target" : "Target only", true, false}),
      collectRegion(run, {"Both", true, true}),
      collectRegion(run, {"Compared only", false, true})};
  Circles circles =
      placeCircles(regions[0].timeUs, regions[1].timeUs, regions[2].timeUs);

  Svg svg(figureWidth, height,
          "Venn diagram of the kernels of " + nameRun(run.step));
  nameModels(svg, venn);
  svg.group(venn.target.name, [&] {
    svg.circle(circles.target.centre, circles.target.radius, wash(targetInk));
  });
  svg.group("Compared", [&] {
    svg.circle(circles.compared.centre, circles.compared.radius,
               wash(comparedInk));
  });
  double y = 28;
  for (auto [index, region] :
       llvm::enumerate(ArrayRef(regions).take_front(isAlone ? 1 : 3))) {
    labelRegion(svg, region, circles,
                stage.x + stage.width * (2 * index + 1) / 6);
    y = drawList(svg, region, run, y, isAlone ? 18 : 5);
  }
  return svg;
}
