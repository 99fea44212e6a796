//===- KernelDiagram.h - The spec of a kernel, written out ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_KERNELDIAGRAM_H
#define RLX_REPORT_KERNELDIAGRAM_H

#include "Rlx/Analysis/KernelSpec.h"
#include "Rlx/Report/Svg.h"

namespace rlx {

/// The spec must be valid.
Svg drawKernel(const KernelSpec &spec);

} // namespace rlx

#endif // RLX_REPORT_KERNELDIAGRAM_H
