//===- VennVerdict.h - The Venn report in one sentence --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENN_VENNVERDICT_H
#define RLX_LIB_REPORT_VENN_VENNVERDICT_H

#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

/// It runs, it runs slowly, it will not start and why, or RLX cannot tell.
Text describeVerdict(const Venn &venn);

/// The words, in the tint of the verdict.
Text markVerdict(ModelVerdict verdict, StringRef words);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENN_VENNVERDICT_H
