//===- ClassShares.cpp - Each run's time by class, as bars ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Support/Numbers.h"
#include "VennFigures.h"
#include "VennWording.h"

using namespace rlx;

/// In the order of `SiteClass`.
static constexpr Ink classInks[] = {Ink::Green, Ink::Blue, Ink::Purple,
                                    Ink::Amber, Ink::Red,  Ink::Muted};

// A column per class, since a thin slice of a stacked bar has only its colour.
Svg rlx::drawClassShares(const Venn &venn) {
  constexpr double margin = 20, left = 200, top = 52, pitch = 28, barWidth = 76;
  const double columnWidth = (figureWidth - left) / std::size(classInks);
  auto getY = [&](size_t row) { return top + pitch * row; };
  Svg svg(figureWidth, getY(venn.runs.size()), "Shares of each run by class");

  for (auto [row, run] : llvm::enumerate(venn.runs))
    svg.text({margin, getY(row)},
             Font().fit(nameRun(run.step), left - 2 * margin));
  for (auto [column, name, ink] : llvm::enumerate(getClassNames(), classInks)) {
    double x = left + columnWidth * column;
    svg.text({x, top - pitch}, nameClass(static_cast<SiteClass>(column)),
             {13, Font::Face::Bold, ink});
    for (auto [row, run] : llvm::enumerate(venn.runs)) {
      double share = run.sumShares([&](const SiteRow &site) {
        return stringify(site.match.getClass()) == name;
      });
      svg.rect({x, getY(row) - 7, barWidth, 14}, solid(Ink::Rule));
      svg.rect({x, getY(row) - 7, barWidth * share, 14}, solid(ink));
      svg.text({x + barWidth + 8, getY(row)}, percent(share),
               {.ink = share > 0 ? Ink::Text : Ink::Muted});
    }
  }
  return svg;
}
