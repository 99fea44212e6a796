//===- DeviceTimings.h - Samples from a GPU -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_DEVICETIMINGS_H
#define RLX_LIB_RUNTIME_TUNING_DEVICETIMINGS_H

#include "Rlx/Runtime/Timings.h"

#include <functional>

namespace rlx {

/// Only `Running` waits for a kernel. `Preparing` is the host's work, which
/// takes long for large weights.
enum class TuningPhase : uint8_t { Preparing, Running };
/// Is told what is done next, and for which variant.
using Watcher = std::function<void(StringRef variant, TuningPhase)>;

Expected<std::unique_ptr<Timings>> timeOnDevice(Accelerator &accelerator,
                                                const TuningPlan &plan,
                                                StringRef folder,
                                                Watcher watcher);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_DEVICETIMINGS_H
