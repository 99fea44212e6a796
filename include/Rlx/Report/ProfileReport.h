//===- ProfileReport.h - A profile, written out ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_PROFILEREPORT_H
#define RLX_REPORT_PROFILEREPORT_H

#include "Rlx/Analysis/Profile.h"
#include "Rlx/Report/Page.h"

namespace rlx {

Page layOut(const Profile &profile);
void writeJson(const Profile &profile, llvm::raw_ostream &os);

/// Flat stacks add up to the work, and scaled ones to the elapsed time.
enum class Weighting : uint8_t { Flat, Scaled };

Svg drawFlameGraph(const Profile &profile, Weighting weighting);
/// In nanoseconds or cycles; scaled cycles are in thousandths.
void writeFolded(const Profile &profile, Weighting weighting,
                 llvm::raw_ostream &os);
/// Chrome's JSON, which Perfetto opens. A cycle is shown as a microsecond.
void writeTimeline(const Profile &profile, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_REPORT_PROFILEREPORT_H
