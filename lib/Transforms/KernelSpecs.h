//===- KernelSpecs.h - The specs of compiled kernels ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_KERNELSPECS_H
#define RLX_LIB_TRANSFORMS_KERNELSPECS_H

#include "Rlx/Analysis/KernelSpec.h"
#include "Rlx/Conversion/ToKernels.h"

namespace rlx {

/// Of each kernel that has code. Fails if one breaks a rule.
Expected<std::vector<KernelSpec>> extractSpecs(const Program &program);

/// Of the kernel that runs a matmul or an attention alone; unset if there is
/// none.
std::optional<KernelSpec> findVariantSpec(mlir::Operation *op,
                                          const Extents &extents,
                                          const DispatchTable &table);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_KERNELSPECS_H
