//===- HostTime.h - What a step takes outside its kernels -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_COST_HOSTTIME_H
#define RLX_LIB_ANALYSIS_COST_HOSTTIME_H

#include "Rlx/Analysis/Venn.h"

namespace rlx {

/// The ops that the run launches, before any fusion.
int64_t countLaunches(const Run &run);

/// What the GEMMs of routed experts take of the run.
double sumExpertsUs(const Run &run);

/// Needs the run's total. The sequences are divided among so many `groups`.
double estimateHostUs(const ServingProfile &engine, const Run &run,
                      int64_t groups);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_COST_HOSTTIME_H
