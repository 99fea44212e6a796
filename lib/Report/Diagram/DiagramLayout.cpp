//===- DiagramLayout.cpp - Where the parts of a kernel's diagram go -------===//
// SPDX-License-Identifier: Apache-2.0

#include "DiagramLayout.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <map>

using namespace rlx;
using Spec = KernelSpec;
using Layout = DiagramLayout;

static constexpr double gap = 16, trackPitch = 19, narrowest = 800;

bool Layout::isPlainBarrier(const Spec::Operation &operation) {
  return operation.kind == Spec::Operation::Kind::Barrier &&
         operation.label == "barrier" && operation.detail.empty();
}

void rlx::addWrapped(std::vector<Layout::Line> &lines, StringRef text,
                     Font font, double width) {
  constexpr size_t mostLines = 6;
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  size_t first = lines.size();
  for (StringRef word : words) {
    if (lines.size() == first ||
        (lines.size() < first + mostLines &&
         font.measure(lines.back().text + " " + word.str()) > width))
      lines.push_back({word.str(), font});
    else
      lines.back().text += " " + word.str();
  }
  for (Layout::Line &line : llvm::drop_begin(lines, first))
    line.text = font.fit(line.text, width);
}

static double measureWidth(ArrayRef<Layout::Line> lines) {
  double width = 0;
  for (const Layout::Line &line : lines)
    width = std::max(width, line.font.measure(line.text));
  return width;
}

double rlx::measureHeight(ArrayRef<Layout::Line> lines) {
  double height = 0;
  for (const Layout::Line &line : lines)
    height += line.font.getLineHeight();
  return height;
}

static std::string nameIteration(int64_t ahead) {
  return ahead == 0 ? "j" : "j+" + std::to_string(ahead);
}

static std::vector<Layout::Line> describe(const Spec &spec,
                                          const Spec::Operation &operation) {
  constexpr double widest = 124;
  bool isSync = operation.kind == Spec::Operation::Kind::Barrier ||
                operation.kind == Spec::Operation::Kind::Wait;
  std::vector<Layout::Line> lines;
  if (Layout::isPlainBarrier(operation))
    return lines;
  std::string count = operation.repeats > 1 && !isSync
                          ? " ×" + std::to_string(operation.repeats)
                          : "";
  addWrapped(lines, operation.label + count,
             isSync ? Layout::detailFont : Layout::labelFont, widest);
  addWrapped(lines, operation.detail, Layout::detailFont, widest);
  auto list = [&](StringRef arrow, std::vector<std::string> names,
                  ArrayRef<Spec::Access> accesses) {
    for (const Spec::Access &access : accesses) {
      std::string name = spec.getResource(access.resource).label;
      if (access.stage)
        name += "[" +
                (operation.phase == Spec::Phase::Mainloop
                     ? nameIteration(*access.stage)
                     : std::to_string(*access.stage)) +
                "]";
      if (!llvm::is_contained(names, name))
        names.push_back(name);
    }
    if (!names.empty())
      addWrapped(lines, arrow.str() + llvm::join(names, ", "),
                 Layout::detailFont, widest);
  };
  list("in: ", operation.loads, operation.reads);
  list("out: ", operation.stores, operation.writes);
  return lines;
}

static std::vector<Layout::Line> describe(const Spec &spec, Spec::Phase phase) {
  std::string name = Spec::phaseNames[llvm::to_underlying(phase)].str();
  name[0] = llvm::toUpper(name[0]);
  std::vector<Layout::Line> lines{{name, Layout::labelFont}};
  if (phase == Spec::Phase::Mainloop && spec.loop)
    lines.push_back(
        {Layout::detailFont.fit(
             "j over " + spec.loop->over +
                 (spec.loop->trips
                      ? llvm::formatv(" (×{0})", *spec.loop->trips).str()
                      : ""),
             260),
         Layout::detailFont});
  return lines;
}

void Layout::placeColumns() {
  columns.resize(*llvm::max_element(columnOf) + 1);
  double x = margin + gutter;
  for (auto [index, phase] : llvm::enumerate(phases)) {
    phase.lines = describe(spec, static_cast<Spec::Phase>(index));
    std::map<size_t, double> widths;
    for (auto [operation, card, column] :
         llvm::zip_equal(spec.operations, operations, columnOf))
      if (llvm::to_underlying(operation.phase) == index)
        widths[column] =
            std::max(widths[column],
                     card.lines.empty()
                         ? barrierWidth
                         : std::ceil(measureWidth(card.lines)) + 2 * padding);
    double natural = gap;
    for (double own : llvm::make_second_range(widths))
      natural += own + gap;
    phase.box = {
        x, 0, std::max(natural, std::ceil(measureWidth(phase.lines)) + 2 * gap),
        40};
    double left = x + gap + (phase.box.width - natural) / 2;
    for (auto [column, own] : widths) {
      columns[column] = {left, left + own};
      left += own + gap;
    }
    x = phase.box.right();
  }
  width = std::ceil(std::max(x + margin, narrowest));
  phases.back().box.width = width - margin - phases.back().box.x;
  for (auto [card, column] : llvm::zip_equal(operations, columnOf))
    card.box = {columns[column].first, 0,
                columns[column].second - columns[column].first, 0};
}

namespace {
/// Intervals, each in the first row that has room for it.
struct Packing {
  size_t add(double left, double right) {
    auto row = llvm::find_if(rows, [&](const auto &taken) {
      return llvm::all_of(taken, [&](auto other) {
        return other.second <= left || right <= other.first;
      });
    });
    size_t index = row - rows.begin();
    rows.resize(std::max(rows.size(), index + 1));
    rows[index].emplace_back(left, right);
    return index;
  }
  std::vector<std::vector<std::pair<double, double>>> rows;
};

/// One end of an arrow, and the track on which it leaves or nears its box.
struct End {
  size_t operation, lane;
  bool isBelow;
  /// Of the box at the other end.
  double towards;
  double x = 0;
  size_t track = 0;

  /// Channel `i` lies below lane `i`.
  size_t getChannel() const { return isBelow ? lane : lane - 1; }
};
} // namespace

/// Spreads the ends on each side of a box, in the order of where they go.
static void spread(MutableArrayRef<End> ends, ArrayRef<Layout::Card> cards) {
  std::map<std::pair<size_t, bool>, std::vector<End *>> sides;
  for (End &end : ends)
    sides[{end.operation, end.isBelow}].push_back(&end);
  for (auto &[side, own] : sides) {
    llvm::stable_sort(own,
                      [](End *a, End *b) { return a->towards < b->towards; });
    const Box &box = cards[side.first].box;
    for (auto [index, end] : llvm::enumerate(own))
      end->x = box.x + box.width * static_cast<double>(index + 1) /
                           static_cast<double>(own.size() + 1);
  }
}

/// Along its own arrow, to the nearest place where no other runs through it.
static void slideLabel(Layout::Arrow &arrow, ArrayRef<Layout::Arrow> all) {
  Box &box = arrow.labelBox;
  auto [left, right] = std::minmax(arrow.path[1].x, arrow.path[2].x);
  auto isFree = [&](double x) {
    for (const Layout::Arrow &other : all)
      for (auto [a, b] : llvm::zip(other.path, llvm::drop_begin(other.path)))
        if (a.x == b.x && x < a.x && a.x < x + box.width &&
            std::min(a.y, b.y) < box.bottom() && box.y < std::max(a.y, b.y))
          return false;
    return left + 3 <= x && x + box.width <= right - 3;
  };
  for (int shift = 0; shift < (right - left) / 2; shift += 4)
    for (double x : {box.x - shift, box.x + shift})
      if (isFree(x)) {
        box.x = x;
        return;
      }
}

static size_t getLane(const Spec &spec, size_t operation) {
  return Spec::find(spec.roles, spec.operations[operation].role);
}

/// The start and then the end of each handoff's arrow.
static std::vector<End> findEnds(const Spec &spec,
                                 ArrayRef<Layout::Card> cards) {
  std::vector<End> ends;
  for (const Spec::Handoff &handoff : spec.handoffs) {
    size_t from = Spec::find(spec.operations, handoff.from),
           to = Spec::find(spec.operations, handoff.to);
    size_t fromLane = getLane(spec, from), toLane = getLane(spec, to);
    ends.push_back({from, fromLane, fromLane < toLane, cards[to].box.x});
    ends.push_back({to, toLane, fromLane > toLane, cards[from].box.x});
  }
  spread(ends, cards);
  return ends;
}

static std::string labelArrow(const Spec &spec, const Spec::Handoff &handoff) {
  constexpr double widest = 180;
  bool isSaidByTarget =
      spec.getOperation(handoff.to).label == handoff.mechanism;
  std::string label = isSaidByTarget
                          ? "done"
                          : Layout::detailFont.fit(handoff.mechanism, widest);
  if (handoff.lag == 0)
    return label;
  if (spec.getOperation(handoff.to).phase != Spec::Phase::Mainloop)
    return label + ", next round";
  bool isFromLoop =
      spec.getOperation(handoff.from).phase == Spec::Phase::Mainloop;
  return label + ", at " +
         (isFromLoop ? nameIteration(handoff.lag)
                     : "j=" + std::to_string(handoff.lag));
}

void Layout::placeLanes(double top) {
  std::vector<End> ends = findEnds(spec, operations);

  // An arrow that passes a lane does so just left of its target.
  std::vector<Packing> channels(spec.roles.size());
  std::vector<double> crossings;
  for (auto [index, handoff] : llvm::enumerate(spec.handoffs)) {
    End &from = ends[2 * index], &to = ends[2 * index + 1];
    bool passes = from.getChannel() != to.getChannel();
    double x = crossings.emplace_back(
        passes ? operations[to.operation].box.x -
                     gap * (handoff.isRelease ? 0.3 : 0.7)
               : to.x);
    Arrow &arrow = arrows.emplace_back();
    arrow.label = labelArrow(spec, handoff);
    double length = detailFont.measure(arrow.label) + 8;
    auto [left, right] = std::minmax(from.x, x);
    double start =
        right - left > length + 6 ? (left + right - length) / 2 : right + 4;
    if (start + length > width - margin)
      start = left - 4 - length;
    arrow.labelBox = {start, 0, length, detailFont.getLineHeight()};
    to.track = from.track = channels[from.getChannel()].add(
        std::min(left, start) - 4, std::max(right, start + length) + 4);
    if (passes)
      to.track = channels[to.getChannel()].add(x - 4, to.x + 4);
  }

  for (auto [lane, channel] : llvm::enumerate(channels)) {
    double height = 52;
    for (auto [index, card] : llvm::enumerate(operations))
      if (getLane(spec, index) == lane)
        height = std::max(height,
                          std::ceil(measureHeight(card.lines)) + 2 * padding);
    lanes.push_back({margin, top, width - 2 * margin, height});
    top += height + 22 + trackPitch * static_cast<double>(channel.rows.size());
  }
  memoryTop = top;
  for (auto [index, card] : llvm::enumerate(operations)) {
    card.box.y = lanes[getLane(spec, index)].y;
    card.box.height = lanes[getLane(spec, index)].height;
  }

  auto getEdge = [&](const End &end) {
    return end.isBelow ? lanes[end.lane].bottom() : lanes[end.lane].y;
  };
  auto getTrack = [&](const End &end) {
    return lanes[end.getChannel()].bottom() + 11 +
           trackPitch * (static_cast<double>(end.track) + 0.5);
  };
  for (auto [index, arrow] : llvm::enumerate(arrows)) {
    const End &from = ends[2 * index], &to = ends[2 * index + 1];
    arrow.path = {{from.x, getEdge(from)},
                  {from.x, getTrack(from)},
                  {crossings[index], getTrack(from)},
                  {crossings[index], getTrack(to)},
                  {to.x, getTrack(to)},
                  {to.x, getEdge(to)}};
    arrow.labelBox.y = getTrack(from) - arrow.labelBox.height / 2;
  }
  for (Arrow &arrow : arrows)
    slideLabel(arrow, arrows);
}

/// Resources of one allocation follow each other in a row where their lifetimes
/// allow.
void Layout::placeMemory() {
  bars.resize(spec.resources.size());
  bottom = memoryTop + 34;
  for (const Spec::Allocation &allocation : spec.allocations) {
    Packing packing;
    std::map<size_t, std::vector<Box *>> rows;
    for (auto [resource, bar] : llvm::zip_equal(spec.resources, bars)) {
      if (resource.allocation != allocation.id)
        continue;
      double left =
          operations[Spec::find(spec.operations, resource.from)].box.x;
      double right =
          operations[Spec::find(spec.operations, resource.until)].box.right();
      bar = {left, 0, right - left,
             barHeight +
                 (resource.stages > 1
                      ? stageHeight * static_cast<double>(resource.stages)
                      : 0)};
      rows[packing.add(left, right)].push_back(&bar);
    }
    double top = bottom;
    for (const std::vector<Box *> &row : llvm::make_second_range(rows)) {
      double y = bottom;
      for (Box *bar : row) {
        bar->y = y;
        bottom = std::max(bottom, bar->bottom() + 5);
      }
    }
    shelves.push_back({margin, top, width - 2 * margin, bottom - 5 - top});
    bottom += 9;
  }
}

Layout::DiagramLayout(const Spec &spec)
    : spec(spec), columnOf(spec.assignColumns()) {
  for (const Spec::Operation &operation : spec.operations)
    operations.push_back({{}, describe(spec, operation)});
  placeColumns();

  std::string settings = spec.arch;
  for (const Spec::Setting &setting : spec.configuration)
    settings += " · " + setting.id + ": " + setting.value;
  addWrapped(heading, spec.title, {19, Font::Face::Bold}, width - 2 * margin);
  addWrapped(heading, settings, {13}, width - 2 * margin);
  addWrapped(heading, llvm::join(spec.sources, " · "),
             {11.5, Font::Face::Regular, Ink::Muted}, width - 2 * margin);
  for (Card &phase : phases)
    phase.box.y = margin + std::ceil(measureHeight(heading)) + 14;
  placeLanes(phases[0].box.bottom() + 14);
  placeMemory();
}
