//===- Scheduler.h - Which thread runs next -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_SCHEDULER_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_SCHEDULER_H

#include "Kernel.h"

namespace rlx {

/// Runs the clusters of a grid one after the other, to the first fault.
Expected<Counters> runGrid(const KernelCode &code,
                           const EmulatedLaunch &launch);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_SCHEDULER_H
