//===- VennParts.h - What follows from the runs of a Venn -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_VENNPARTS_H
#define RLX_LIB_ANALYSIS_VENNPARTS_H

#include "Rlx/Analysis/Venn.h"

namespace rlx {

std::vector<BatchingFlag> findBatchingFlags(const Venn &venn);
/// Needs the flags.
std::vector<WorkItem> rankWork(const Venn &venn);
std::vector<BacklogItem> collectBacklog(const Venn &venn);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_VENNPARTS_H
