//===- ConeReport.h - Mined patterns, written out -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_CONEREPORT_H
#define RLX_REPORT_CONEREPORT_H

#include "Rlx/Analysis/Mining.h"
#include "Rlx/Report/Page.h"

namespace rlx {

Page layOut(const Mining &mining);
void writeJson(const Mining &mining, llvm::raw_ostream &os);

/// One sentence, for a remark.
std::string describe(const Fusion &fusion);

} // namespace rlx

#endif // RLX_REPORT_CONEREPORT_H
