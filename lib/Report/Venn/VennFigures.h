//===- VennFigures.h - The pictures of a Venn report ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENN_VENNFIGURES_H
#define RLX_LIB_REPORT_VENN_VENNFIGURES_H

#include "Report/Page/Phrases.h"
#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

/// The page then refers to `venn`.
void addFigures(Page &page, const Venn &venn);
/// That of a page's text on a laptop, so that no figure is scaled there.
inline constexpr double figureWidth = 1180;

Svg drawVennDiagram(const Venn &venn, const Run &run);
Svg drawClassShares(const Venn &venn);
Svg drawRoofline(const Venn &venn, const Run &run);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENN_VENNFIGURES_H
