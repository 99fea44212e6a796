//===- VennSections.h - Parts of the Venn that explain it -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENNSECTIONS_H
#define RLX_LIB_REPORT_VENNSECTIONS_H

#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

/// The title, the coverage of each run, and what to do first.
void addAnswer(Page &page, const Venn &venn);

/// Each adds nothing if it has nothing to say.
void addChanges(Page &page, const Venn &venn);
void addGaps(Page &page, const Venn &venn);
void addFusions(Page &page, const Venn &venn);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENNSECTIONS_H
