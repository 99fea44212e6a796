//===- ResultError.h - How far results are from the reference -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_RESULTERROR_H
#define RLX_LIB_RUNTIME_TUNING_RESULTERROR_H

#include "Rlx/Runtime/Bundle.h"

namespace rlx {

/// The bytes of each of a bundle's results.
using Results = std::vector<std::vector<char>>;

/// As `Timings::measureError`, for the worst of the results.
Expected<double> compareResults(const Bundle &bundle, const Results &actual,
                                const Results &expected);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_RESULTERROR_H
