//===- ProfileFigures.cpp - Flame graphs, and time above the floor --------===//
// SPDX-License-Identifier: Apache-2.0

#include "ProfileWording.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;
using Kind = StackWeights::Kind;

static constexpr double pictureWidth = 1100, margin = 20;
static constexpr double headerHeight = 70;

static void drawHeader(Svg &svg, StringRef title, StringRef subtitle) {
  Font large{16, Font::Face::Bold}, small{.ink = Ink::Muted};
  double width = pictureWidth - 2 * margin;
  svg.text({margin, 24}, large.fit(title, width), large);
  svg.text({margin, 47}, small.fit(subtitle, width), small);
}

static std::string describeSubject(const Profile &profile) {
  if (profile.countsCycles())
    return "Simulated, " + printCount(profile.steps, "run");
  if (profile.attributedBy == AttributedBy::Nothing)
    return "Measured; the trace does not match " + profile.model;
  return profile.model + " on " + profile.device + ", " +
         nameRunAtContext(profile.step) +
         (profile.isEstimate()
              ? "; estimated"
              : "; measured over " + printCount(profile.steps, "step"));
}

//===----------------------------------------------------------------------===//
// Flame graphs
//===----------------------------------------------------------------------===//

namespace {
struct FlameFrame {
  std::string name;
  Kind kind = Kind::Site;
  double weight = 0;
  std::vector<FlameFrame> children;

  size_t getDepth() const {
    size_t depth = 0;
    for (const FlameFrame &child : children)
      depth = std::max(depth, child.getDepth());
    return depth + 1;
  }
};

struct FlamePainter {
  static constexpr double rowHeight = 44;

  /// Draws the frame at the top left corner `at`, and its children above it.
  void paint(FlameFrame &frame, Spot at, std::optional<Ink> ink,
             StringRef parent);

  Svg &svg;
  const Profile &profile;
  double total;
};
} // namespace

/// `q+k+v` for `attn.q+attn.k+attn.v` on `attn`.
static std::string dropBlock(StringRef name, StringRef block) {
  SmallVector<StringRef> sites(llvm::split(name, '+'));
  for (StringRef &site : sites)
    site.consume_front(block.str() + ".");
  return llvm::join(sites, "+");
}

/// Frames too narrow to see become one, which leaves their width visible.
static void gatherSlivers(std::vector<FlameFrame> &frames, double least) {
  auto isSliver = [&](const FlameFrame &frame) { return frame.weight < least; };
  int64_t count = llvm::count_if(frames, isSliver);
  if (count < 2)
    return;
  FlameFrame rest{printCount(count, "other")};
  for (const FlameFrame &frame : frames)
    rest.weight += isSliver(frame) ? frame.weight : 0;
  llvm::erase_if(frames, isSliver);
  frames.push_back(std::move(rest));
}

void FlamePainter::paint(FlameFrame &frame, Spot at, std::optional<Ink> ink,
                         StringRef parent) {
  double scale = (pictureWidth - 2 * margin) / total;
  double width = frame.weight * scale;
  if (width < 2)
    return;
  std::string time = printWithUnit(profile, frame.weight);
  std::string share = percent(std::min(frame.weight / total, 1.0));
  std::string both = time + " · " + share;
  svg.group(frame.name + "\n" + time + ", " + share, [&] {
    double gap = std::min(3.0, width / 2), room = width - 12;
    svg.rect({at.x + gap / 2, at.y, width - gap, rowHeight - 4},
             wash(ink.value_or(Ink::Muted)));
    Font name{12, Font::Face::Bold}, figure{11};
    std::string label = dropBlock(frame.name, parent);
    if (room >= std::min(28.0, name.measure(label)))
      svg.text({at.x + 6, at.y + 13}, name.fit(label, room), name);
    for (const std::string &text : {both, share}) {
      if (figure.measure(text) > room)
        continue;
      svg.text({at.x + 6, at.y + 29}, text, figure);
      break;
    }
  });

  gatherSlivers(frame.children, 4 / scale);
  llvm::stable_sort(frame.children, [](const auto &a, const auto &b) {
    return std::tie(a.kind, b.weight) < std::tie(b.kind, a.weight);
  });
  static constexpr Ink inks[] = {Ink::Blue, Ink::Amber, Ink::Green,
                                 Ink::Purple};
  for (auto [index, child] : llvm::enumerate(frame.children)) {
    Ink own = child.kind == Kind::Unattributed ? Ink::Red
              : child.kind == Kind::Idle       ? Ink::Muted
                                               : inks[index % std::size(inks)];
    paint(child, {at.x, at.y - rowHeight}, ink.value_or(own), frame.name);
    at.x += child.weight * scale;
  }
}

Svg rlx::drawFlameGraph(const Profile &profile, Weighting weighting) {
  bool isFlat = weighting == Weighting::Flat;
  // It would leave no room for anything else.
  bool hidesIdle = !isFlat && !profile.countsCycles() &&
                   profile.idle > profile.elapsed - profile.idle;
  FlameFrame root{hidesIdle ? "busy" : "all"};
  for (const auto &[names, weights] : profile.stacks) {
    double weight = isFlat ? weights.flat : weights.scaled;
    if (weight == 0 || (hidesIdle && weights.kind == Kind::Idle))
      continue;
    FlameFrame *frame = &root;
    root.weight += weight;
    // The stacks are sorted, so those of one frame are adjacent.
    for (const std::string &name : names) {
      if (frame->children.empty() || frame->children.back().name != name)
        frame->children.push_back({name, weights.kind});
      frame = &frame->children.back();
      frame->weight += weight;
    }
  }

  std::string title = isFlat ? "Work by site" : "Elapsed time by site";
  std::string subtitle = describeSubject(profile) + ".";
  if (hidesIdle)
    subtitle += " Not drawn: " +
                printWithUnit(profile, static_cast<double>(profile.idle)) +
                " with no kernel running.";
  double bottom = headerHeight + FlamePainter::rowHeight *
                                     static_cast<double>(root.getDepth());
  Svg svg(pictureWidth, bottom + margin - 4, "Flame graph: " + title);
  drawHeader(svg, title, subtitle);
  if (root.weight > 0)
    FlamePainter{svg, profile, root.weight}.paint(
        root, {margin, bottom - FlamePainter::rowHeight}, std::nullopt, "");
  return svg;
}

//===----------------------------------------------------------------------===//
// Time above the floor
//===----------------------------------------------------------------------===//

Svg rlx::drawExcess(const Profile &profile) {
  constexpr size_t mostBars = 12;
  constexpr double rowHeight = 28, barHeight = 16, left = 260, span = 660;
  ArrayRef<ProfiledSite> sites = ArrayRef(profile.sites).take_front(mostBars);
  double longest = 1;
  for (const ProfiledSite &site : sites)
    longest = std::max(longest, static_cast<double>(site.time.total));

  double y = headerHeight + 8;
  Svg svg(pictureWidth,
          y + rowHeight * static_cast<double>(sites.size()) + 2 * margin,
          "Bar chart of each site's roofline bound, and its time above that");
  drawHeader(svg, "Time above the roofline bound",
             describeSubject(profile) + ".");
  for (const ProfiledSite &site : sites) {
    auto time = static_cast<double>(site.time.total);
    double floor = 1e3 * site.floorUs.value_or(0);
    double whole = span * time / longest;
    double needed = span * std::min(floor, time) / longest;
    svg.group(site.name, [&] {
      Font mono{12, Font::Face::Mono};
      svg.text({left - 12, y}, mono.fit(site.name, left - 12 - margin), mono,
               Svg::Align::Right);
      double top = y - barHeight / 2, excess = whole - needed;
      svg.rect({left, top, excess, barHeight}, solid(Ink::Blue));
      svg.rect({left + excess, top, needed, barHeight}, solid(Ink::Rule));
      svg.text({left + whole + 8, y},
               time < floor ? "below its bound"
                            : "+" + printTime(profile, time - floor) + " of " +
                                  printWithUnit(profile, time),
               {12});
    });
    y += rowHeight;
  }
  double x = left;
  for (auto [label, ink] : {std::pair("above the bound", Ink::Blue),
                            std::pair("roofline bound", Ink::Rule)}) {
    Font font{.size = 12, .ink = Ink::Muted};
    svg.rect({x, y + 4, 12, 12}, solid(ink));
    svg.text({x + 18, y + 10}, label, font);
    x += font.measure(label) + 42;
  }
  return svg;
}
