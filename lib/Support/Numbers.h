//===- Numbers.h - Numbers as reports print them --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_NUMBERS_H
#define RLX_LIB_SUPPORT_NUMBERS_H

#include <string>

namespace rlx {

/// With a point, whatever locale the host has set.
std::string withDecimals(double value, int decimals = 1);
/// With three significant digits, or all that come before the point.
std::string rounded(double value);
/// "80.0 GB", in which a GB is 10^9 bytes.
std::string gigabytes(double bytes, int decimals = 1);
/// As few digits as say it exactly.
std::string shortest(double value);
/// A share from 0 to 1. Only none and all of it print as 0% and 100%.
std::string percent(double share);

} // namespace rlx

#endif // RLX_LIB_SUPPORT_NUMBERS_H
