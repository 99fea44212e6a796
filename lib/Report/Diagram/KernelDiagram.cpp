//===- KernelDiagram.cpp - The picture of a kernel ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/KernelDiagram.h"

#include "DiagramLayout.h"
#include "Support/Numbers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;
using Spec = KernelSpec;
using Layout = DiagramLayout;

static constexpr double radius = 6;
static constexpr Font mutedFont{11.5, Font::Face::Regular, Ink::Muted};

static Paint getPaint(Spec::Operation::Kind kind) {
  // In the order of the enum.
  static constexpr Ink inks[] = {Ink::Blue,   Ink::Green, Ink::Green,
                                 Ink::Purple, Ink::Amber, Ink::Muted,
                                 Ink::Muted};
  Ink ink = inks[llvm::to_underlying(kind)];
  return ink == Ink::Muted ? dashed(ink) : wash(ink);
}

static std::string spellBytes(int64_t bytes) {
  if (bytes < 1024)
    return std::to_string(bytes) + " B";
  return withDecimals(static_cast<double>(bytes) / 1024,
                      bytes % 1024 == 0 ? 0 : 1) +
         " KiB";
}

namespace {
class Painter {
public:
  explicit Painter(const Spec &spec)
      : spec(spec), layout(spec), notes(wrapNotes()),
        svg(layout.width,
            std::ceil(layout.bottom + 58 +
                      static_cast<double>(notes.size()) *
                          mutedFont.getLineHeight()),
            "Diagram of the kernel " + spec.title) {}
  Svg paint();

private:
  std::vector<Layout::Line> wrapNotes() const;
  void item(StringRef kind, StringRef id, const Twine &tooltip,
            llvm::function_ref<void()> draw) {
    svg.item(spec.id, kind, id, tooltip.str(), draw);
  }
  void drawLines(ArrayRef<Layout::Line> lines, Spot start,
                 Svg::Align align = Svg::Align::Left);
  void drawCard(const Layout::Card &card, Paint paint);
  void drawCaption(const Box &row, StringRef label, StringRef detail);
  void drawArrow(ArrayRef<Spot> path, bool isRelease);
  void drawRoles();
  void drawHandoffs();
  void drawResource(const Spec::Resource &resource, const Box &bar);
  void drawMemory();
  void drawLegend();

  const Spec &spec;
  Layout layout;
  std::vector<Layout::Line> notes;
  Svg svg;
};
} // namespace

std::vector<Layout::Line> Painter::wrapNotes() const {
  std::vector<Layout::Line> lines;
  for (const std::string &note : spec.notes)
    addWrapped(lines, note, mutedFont, layout.width - 2 * Layout::margin);
  return lines;
}

void Painter::drawLines(ArrayRef<Layout::Line> lines, Spot start,
                        Svg::Align align) {
  for (const Layout::Line &line : lines) {
    svg.text({start.x, start.y + line.font.getLineHeight() / 2}, line.text,
             line.font, align);
    start.y += line.font.getLineHeight();
  }
}

void Painter::drawCard(const Layout::Card &card, Paint paint) {
  double height = measureHeight(card.lines);
  svg.rect(card.box, paint, std::min(radius, card.box.width / 2));
  drawLines(card.lines,
            {card.box.x + card.box.width / 2,
             card.box.y + (card.box.height - height) / 2},
            Svg::Align::Centre);
}

void Painter::drawCaption(const Box &row, StringRef label, StringRef detail) {
  constexpr double room = Layout::gutter - Layout::padding;
  drawLines({{Layout::labelFont.fit(label, room), Layout::labelFont},
             {mutedFont.fit(detail, room), mutedFont}},
            {row.x, row.y + row.height / 2 - 16});
}

void Painter::drawArrow(ArrayRef<Spot> path, bool isRelease) {
  Ink ink = isRelease ? Ink::Red : Ink::Text;
  Spot tip = path.back(), before = path[path.size() - 2];
  double length = std::hypot(tip.x - before.x, tip.y - before.y);
  Spot unit{(tip.x - before.x) / length, (tip.y - before.y) / length};
  svg.line(path, isRelease ? dashed(ink) : stroke(ink));
  svg.polygon(
      {tip,
       {tip.x - 8 * unit.x - 4 * unit.y, tip.y - 8 * unit.y + 4 * unit.x},
       {tip.x - 8 * unit.x + 4 * unit.y, tip.y - 8 * unit.y - 4 * unit.x}},
      solid(ink));
}

void Painter::drawRoles() {
  for (auto [name, phase] : llvm::zip_equal(Spec::phaseNames, layout.phases)) {
    item("phase", name, name, [&] {
      svg.line(
          {{phase.box.x, phase.box.bottom()}, {phase.box.x, layout.bottom}},
          Ink::Rule);
      Layout::Card card = phase;
      card.box.x += 2;
      card.box.width -= 4;
      drawCard(card, solid(Ink::Rule));
    });
  }
  for (auto [role, lane] : llvm::zip_equal(spec.roles, layout.lanes)) {
    item("role", role.id, role.label + ": " + role.detail, [&] {
      svg.rect({lane.x - 8, lane.y - 5, lane.width + 8, lane.height + 10},
               band(), radius);
      drawCaption(lane, role.label, role.detail);
    });
  }
  for (auto [operation, card] :
       llvm::zip_equal(spec.operations, layout.operations))
    item("operation", operation.id,
         Spec::Operation::kindNames[llvm::to_underlying(operation.kind)] +
             ": " + operation.label + "\n" +
             StringRef(operation.evidence).split(':').first,
         [&] {
           drawCard(card, Layout::isPlainBarrier(operation)
                              ? solid(Ink::Muted)
                              : getPaint(operation.kind));
         });
}

void Painter::drawHandoffs() {
  for (auto [handoff, arrow] : llvm::zip_equal(spec.handoffs, layout.arrows))
    item("handoff", handoff.id,
         Spec::Handoff::kindNames[handoff.isRelease] + " from " + handoff.from +
             " to " + handoff.to + ": " + handoff.mechanism,
         [&] { drawArrow(arrow.path, handoff.isRelease); });
  // Last, so that no line runs through one.
  for (auto [handoff, arrow] : llvm::zip_equal(spec.handoffs, layout.arrows)) {
    const Box &box = arrow.labelBox;
    item("label", handoff.id, handoff.mechanism, [&] {
      svg.blank(box);
      svg.text({box.x + box.width / 2, box.y + box.height / 2}, arrow.label,
               {Layout::detailFont.size, Font::Face::Regular,
                handoff.isRelease ? Ink::Red : Ink::Text},
               Svg::Align::Centre);
    });
  }
}

void Painter::drawResource(const Spec::Resource &resource, const Box &bar) {
  constexpr Ink ink = Ink::Muted;
  double room = bar.width - 2 * Layout::padding;
  std::string size = spellBytes(resource.bytes);
  if (resource.offset != 0)
    size += " at +" + spellBytes(resource.offset);
  item("resource", resource.id,
       resource.label + ": " + Twine(resource.bytes) + " bytes", [&] {
         svg.rect(bar, wash(ink), radius);
         drawLines(
             {{Layout::labelFont.fit(resource.label, room), Layout::labelFont},
              {Layout::detailFont.fit(size, room), Layout::detailFont}},
             {bar.x + Layout::padding, bar.y + 3});
         for (int64_t stage = 0; resource.stages > 1 && stage < resource.stages;
              ++stage) {
           double y = bar.y + Layout::barHeight +
                      Layout::stageHeight * static_cast<double>(stage);
           svg.line({{bar.x, y}, {bar.right(), y}}, ink);
           Font font{10.5};
           svg.text({bar.x + Layout::padding, y + Layout::stageHeight / 2},
                    font.fit(llvm::formatv(
                                 "stage {0} · {1}", stage,
                                 spellBytes(resource.bytes / resource.stages))
                                 .str(),
                             room),
                    font);
         }
       });
}

void Painter::drawMemory() {
  std::string total =
      spec.countBytes(false) == 0
          ? "No shared memory"
          : "Shared memory: " + spellBytes(spec.countBytes(false));
  if (spec.countBytes(true) != 0)
    total += " · Tensor memory: " + spellBytes(spec.countBytes(true));
  svg.line({{Layout::margin, layout.memoryTop - 6},
            {layout.width - Layout::margin, layout.memoryTop - 6}},
           Ink::Muted);
  svg.text({Layout::margin, layout.memoryTop + 13}, total, Layout::labelFont);
  for (auto [allocation, shelf] :
       llvm::zip_equal(spec.allocations, layout.shelves)) {
    item("allocation", allocation.id,
         allocation.id + ": " + Twine(allocation.bytes) + " bytes", [&] {
           svg.rect(
               {shelf.x - 8, shelf.y - 5, shelf.width + 8, shelf.height + 10},
               band(), radius);
           drawCaption(shelf, spellBytes(allocation.bytes),
                       (allocation.isTensorMemory ? "tensor" : "shared") +
                           std::string(allocation.isReused ? ", reused" : ""));
         });
  }
  for (auto [resource, bar] : llvm::zip_equal(spec.resources, layout.bars))
    drawResource(resource, bar);
}

void Painter::drawLegend() {
  using enum Spec::Operation::Kind;
  Spot at{Layout::margin, layout.bottom + 20};
  auto name = [&](StringRef text, double symbolWidth) {
    svg.text({at.x + symbolWidth + 6, at.y}, text, mutedFont);
    at.x += symbolWidth + mutedFont.measure(text) + 22;
  };
  for (auto [kind, text] : {std::pair(Load, "load"),
                            {Compute, "compute"},
                            {Transfer, "move on chip"},
                            {Store, "store"},
                            {Wait, "wait"}}) {
    svg.rect({at.x, at.y - 7, 18, 14}, getPaint(kind), 3);
    name(text, 18);
  }
  svg.rect({at.x, at.y - 7, Layout::barrierWidth, 14}, solid(Ink::Muted), 3);
  name("barrier", Layout::barrierWidth);
  for (bool isRelease : {false, true}) {
    drawArrow({at, {at.x + 30, at.y}}, isRelease);
    name(Spec::Handoff::kindNames[isRelease], 30);
  }
  svg.text({layout.width - Layout::margin, at.y}, "order, not time", mutedFont,
           Svg::Align::Right);
  drawLines(notes, {Layout::margin, at.y + 16});
}

Svg Painter::paint() {
  std::string story;
  for (const Spec::Operation &operation : spec.operations)
    story +=
        llvm::formatv("{0}, {1}: {2}. ",
                      Spec::phaseNames[llvm::to_underlying(operation.phase)],
                      spec.getRole(operation).label, operation.label);
  svg.describe(spec.title, story);
  drawLines(layout.heading, {Layout::margin, Layout::margin});
  drawRoles();
  drawMemory();
  drawHandoffs();
  drawLegend();
  return svg;
}

Svg rlx::drawKernel(const KernelSpec &spec) { return Painter(spec).paint(); }
