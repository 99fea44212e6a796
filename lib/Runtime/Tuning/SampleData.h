//===- SampleData.h - Seeded inputs for a candidate -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_SAMPLEDATA_H
#define RLX_LIB_RUNTIME_TUNING_SAMPLEDATA_H

#include "Rlx/Runtime/Bundle.h"
#include "Rlx/Runtime/TuningPlan.h"

namespace rlx {

/// Contents for an input, a weight or a cache that is not of i32, with which
/// the results are finite and depend on every value.
Expected<std::vector<char>> drawValues(const Bundle &bundle, size_t index);

/// Contents for an input of i32. Each `seed` routes tokens to other experts,
/// and scatters pages differently.
Expected<std::vector<char>> drawIndices(const Bundle &bundle, size_t index,
                                        const TuningPlan::Shape &shape,
                                        uint64_t seed);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_SAMPLEDATA_H
