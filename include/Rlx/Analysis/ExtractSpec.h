//===- ExtractSpec.h - The spec of one of our kernels ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_EXTRACTSPEC_H
#define RLX_ANALYSIS_EXTRACTSPEC_H

#include "Rlx/Analysis/KernelSpec.h"
#include "Rlx/Dispatch/TargetInfo.h"
#include "Rlx/Runtime/Bundle.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// The generator marks phases and names steps and memory. All else, such as
/// what each step touches and what keeps two apart, is read off the IR.
KernelSpec extractSpec(mlir::ModuleOp module, const Bundle::Kernel &kernel,
                       const TargetInfo &target);

} // namespace rlx

#endif // RLX_ANALYSIS_EXTRACTSPEC_H
