//===- ProfileWording.h - What all forms of a profile say alike -----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_PROFILE_PROFILEWORDING_H
#define RLX_LIB_REPORT_PROFILE_PROFILEWORDING_H

#include "Report/Page/Phrases.h"
#include "Rlx/Report/ProfileReport.h"
#include "Support/Numbers.h"

#include <cmath>

namespace rlx {

/// In microseconds or cycles, without the unit.
inline std::string printTime(const Profile &profile, double time) {
  return profile.countsCycles() ? shortest(std::round(10 * time) / 10)
                                : withDecimals(time / 1e3);
}

inline StringRef getUnit(const Profile &profile) {
  return profile.countsCycles() ? "cycles" : "µs";
}

inline std::string printWithUnit(const Profile &profile, double time) {
  return printTime(profile, time) + " " + getUnit(profile).str();
}

/// Bars of each site's floor, and of its time above that.
Svg drawExcess(const Profile &profile);

} // namespace rlx

#endif // RLX_LIB_REPORT_PROFILE_PROFILEWORDING_H
