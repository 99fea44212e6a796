//===- SpecOrder.h - What happens before what in a spec -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_DIAGRAM_SPECORDER_H
#define RLX_LIB_ANALYSIS_DIAGRAM_SPECORDER_H

#include "Rlx/Analysis/KernelSpec.h"

namespace rlx {

/// Adds deadlocks; or else reads of what nothing wrote, and accesses that
/// nothing keeps apart.
void checkOrder(const KernelSpec &spec, std::vector<SpecFault> &faults);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_DIAGRAM_SPECORDER_H
