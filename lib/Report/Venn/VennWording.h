//===- VennWording.h - Sentences that every format shares -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENN_VENNWORDING_H
#define RLX_LIB_REPORT_VENN_VENNWORDING_H

#include "Report/Page/Phrases.h"
#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

// Pages use these words, where options and JSON have tokens.
StringRef nameOutcome(Outcome outcome);
StringRef nameClass(SiteClass siteClass);
/// The outcome's name, tinted.
Text markOutcome(Outcome outcome);

/// "head_dim is 96, not 64 or 128 (compile); ..."
Text describeDiffs(ArrayRef<Diff> diffs);
/// The longest few of the sites that `counts` selects in any run.
Text listLongestSites(const Venn &venn, size_t mostListed,
                      llvm::function_ref<bool(const SiteRow &)> counts);
/// What to do about a site.
Text describeDecision(const SiteRow &row);
/// "will not start without `enable=aiter`"
Text describeNeedOfSwitches(const NameSet &switches);
Text describeWork(const WorkItem &item);
/// In µs; nothing if the report gives no step time.
std::string printTime(const Venn &venn, double us);
Text describeGain(const WorkItem &item);
/// Those of the estimate and of the importer.
std::vector<std::string> describeAssumptions(const Venn &venn);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENN_VENNWORDING_H
