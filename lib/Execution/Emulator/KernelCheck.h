//===- KernelCheck.h - Kernels against the reference ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_KERNELCHECK_H
#define RLX_LIB_EXECUTION_EMULATOR_KERNELCHECK_H

#include "Emulator.h"
#include "Rlx/Conversion/ToKernels.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

struct KernelCheck {
  /// The largest difference of any result from the reference's, over the sum of
  /// that one's magnitude and the root mean square of all. NaN if one is
  /// unwritten.
  double error = 0;
  /// For each launch.
  std::vector<Counters> counters;
};

/// Emulates the program on seeded random data, with threads in both orders, and
/// compares it with `function` on the CPU. A ragged batch has `usedRows` rows.
Expected<KernelCheck> checkKernels(mlir::func::FuncOp function,
                                   const Program &program, uint64_t seed,
                                   int64_t usedRows);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_KERNELCHECK_H
