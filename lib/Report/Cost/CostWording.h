//===- CostWording.h - What reports say of their times --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_COST_COSTWORDING_H
#define RLX_LIB_REPORT_COST_COSTWORDING_H

#include "Rlx/Analysis/Pricing.h"
#include "Support/JsonWriter.h"

namespace rlx {

/// What kind of figure the times are, and how far off to expect them. With
/// `isBrief`, the error is only that of a whole step.
std::string describeTimes(Pricing pricing, bool isBrief = false);
inline constexpr StringRef noStepTime =
    "There is no step time, because most of this IR has no cost model.";
/// How they come about.
std::vector<std::string> describeMethod(Pricing pricing, const Device &device);
/// The same as the `cost` object.
void writePricing(JsonWriter &json, Pricing pricing);

} // namespace rlx

#endif // RLX_LIB_REPORT_COST_COSTWORDING_H
