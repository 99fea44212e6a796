//===- VennFigures.cpp - The pictures of a Venn report --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennFigures.h"

using namespace rlx;

static Text explainDiagram(const Venn &venn) {
  if (venn.compared.empty())
    return "Name models that you already serve with " + code("against=") +
           " to see which of these kernels they run too.";
  return "Area is time per step. " + strong("Target only") + " and " +
         strong("Both") + " add up to the target's step. " +
         strong("Compared only") + " is the " +
         (venn.compared.size() == 1 ? "compared model's"
                                    : "compared models' mean") +
         " time in kernels that the target does not run, so the second circle "
         "is not a step.";
}

void rlx::addFigures(Page &page, const Venn &venn) {
  if (venn.runs.empty() || !venn.hasStepTime)
    return;
  auto drawEachRun = [&](Svg (*draw)(const Venn &, const Run &)) {
    std::vector<Figure::View> views;
    for (const Run &run : venn.runs)
      views.push_back(
          {nameRun(run.step), [draw, &venn, &run] { return draw(venn, run); }});
    return views;
  };
  page.emplace_back(
      Figure{"Kernels", explainDiagram(venn), drawEachRun(drawVennDiagram)});
  page.emplace_back(
      Figure{"Classes",
             "The share of each step by the work that its sites need, least "
             "work first.",
             {{"", [&venn] { return drawClassShares(venn); }}}});
  page.emplace_back(
      Figure{"Roofline",
             std::string("Each marker is a site, and grows with its share of "
                         "the step; hover over it for its numbers. Overlapping "
                         "sites with the same outcome share a label. ") +
                 (venn.pricing.calibration
                      ? "An estimate is for a typical kernel of that size, so "
                        "it does not show how good this kernel is."
                      : "A roofline bound lies on the roofline by definition, "
                        "so it does not show how good a kernel is."),
             drawEachRun(drawRoofline)});
}
