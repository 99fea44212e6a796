//===- SampleData.h - Seeded inputs for a bundle of one op ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_SAMPLEDATA_H
#define RLX_LIB_RUNTIME_TUNING_SAMPLEDATA_H

#include "Rlx/Runtime/Bundle.h"

namespace rlx {

/// Contents for an input, a weight or a cache, with which the op's result is
/// finite and depends on every value.
Expected<std::vector<char>> drawBuffer(const Bundle &bundle, size_t index);

/// As `Timings::measureError`, for buffers of this type.
Expected<double> compareBuffers(StringRef type, ArrayRef<char> actual,
                                ArrayRef<char> expected);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_SAMPLEDATA_H
