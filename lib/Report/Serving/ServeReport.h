//===- ServeReport.h - A server's speed, written out ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_SERVING_SERVEREPORT_H
#define RLX_LIB_REPORT_SERVING_SERVEREPORT_H

#include "Analysis/Serving/Serving.h"
#include "Rlx/Report/Page.h"

namespace rlx {

Page layOut(const ServingStudy &study);
/// As schemas/serve.schema.json describes.
void writeJson(const ServingStudy &study, llvm::raw_ostream &os);

/// The answer, in a sentence or two.
Text summarizeServing(const ServingStudy &study);
std::vector<std::string> listServingAssumptions(const ServingStudy &study);

/// Which latency a plot has on its horizontal axis.
enum class LatencyAxis : uint8_t { Tpot, Ttft };
/// Needs points that have a latency.
Svg drawThroughput(ArrayRef<const ServingPoint *> points, LatencyAxis axis,
                   std::optional<double> limitUs);

} // namespace rlx

#endif // RLX_LIB_REPORT_SERVING_SERVEREPORT_H
