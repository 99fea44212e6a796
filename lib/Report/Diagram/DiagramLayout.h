//===- DiagramLayout.h - Where the parts of a kernel's diagram go ---------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_DIAGRAM_DIAGRAMLAYOUT_H
#define RLX_LIB_REPORT_DIAGRAM_DIAGRAMLAYOUT_H

#include "Rlx/Analysis/KernelSpec.h"
#include "Rlx/Report/Svg.h"

#include <array>

namespace rlx {

/// Roles are lanes, and order runs from left to right. Arrows keep to the
/// channels between lanes and the gaps between columns, so they cross no box.
struct DiagramLayout {
  explicit DiagramLayout(const KernelSpec &spec);

  static constexpr double margin = 24, gutter = 132, padding = 8;
  static constexpr double barHeight = 38, stageHeight = 16, barrierWidth = 6;
  static constexpr Font labelFont{13, Font::Face::Bold}, detailFont{11.5};

  /// One whose label says no more than the legend does is a thin bar.
  static bool isPlainBarrier(const KernelSpec::Operation &operation);

  struct Line {
    std::string text;
    Font font;
  };
  /// A box with lines of text that fit it.
  struct Card {
    Box box;
    std::vector<Line> lines;
  };
  struct Arrow {
    std::vector<Spot> path;
    std::string label;
    Box labelBox;
  };

  std::vector<Line> heading;
  std::array<Card, 3> phases;
  // Each in the order of the spec.
  std::vector<Box> lanes, shelves, bars;
  std::vector<Card> operations;
  std::vector<Arrow> arrows;
  /// Where the memory starts, and where it ends.
  double memoryTop = 0, bottom = 0;
  double width = 0;

private:
  void placeColumns();
  void placeLanes(double top);
  void placeMemory();

  const KernelSpec &spec;
  std::vector<size_t> columnOf;
  /// The left and right of each column.
  std::vector<std::pair<double, double>> columns;
};

/// Breaks at blanks. A word that is too long is cut short.
void addWrapped(std::vector<DiagramLayout::Line> &lines, StringRef text,
                Font font, double width);

double measureHeight(ArrayRef<DiagramLayout::Line> lines);

} // namespace rlx

#endif // RLX_LIB_REPORT_DIAGRAM_DIAGRAMLAYOUT_H
