//===- VennWording.h - Sentences that every format shares -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENNWORDING_H
#define RLX_LIB_REPORT_VENNWORDING_H

#include "Phrases.h"
#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

/// The outcome's name, as a verdict.
Text markOutcome(Outcome outcome);

/// "head_dim is 96, not 64 or 128 (compile); ..."
Text describeDiffs(ArrayRef<Diff> diffs);
/// What to do about a site.
Text describeDecision(const SiteRow &row);
Text describeWork(const WorkItem &item);
Text describeGain(const WorkItem &item);
/// Those of the estimate and of the importer.
std::vector<std::string> describeAssumptions(const Venn &venn);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENNWORDING_H
