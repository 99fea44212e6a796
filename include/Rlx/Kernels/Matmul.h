//===- Matmul.h - The kernels of a matrix product -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_KERNELS_MATMUL_H
#define RLX_KERNELS_MATMUL_H

#include "Rlx/Dispatch/Choice.h"
#include "Rlx/Kernels/MatrixLayout.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

struct MatmulSpec {
  Workload workload;
  /// Whether the weight is stored k x n, and not n x k.
  bool isWeightByColumns = false;
  Element result;
  /// Added to the product: a matrix, or one row for all.
  std::optional<MatrixLayout> addend;
  double constant = 0;

  MatrixLayout getInput() const;
  MatrixLayout getWeight() const;
  MatrixLayout getResult() const;
};

/// A module with one function, and how to launch it.
struct Kernel {
  /// What the function takes, in order; each as all of its parts.
  enum class Operand : uint8_t { Input, Weight, Addend, Partials, Result };

  std::string family;
  /// Null for a library call.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  SmallVector<Operand> operands;
  std::array<int64_t, 3> grid{1, 1, 1};
  int64_t threads = 0;
  int64_t sharedBytes = 0;
};

struct MatmulKernels {
  /// One; or one that writes partial sums, and one that finishes them.
  SmallVector<Kernel, 2> kernels;
  /// Of the f32 sums between the two: one m x n matrix for each split of k.
  std::optional<MatrixLayout> partials;
};

/// The choice must be legal. Each function is called `@kernel`.
MatmulKernels buildMatmul(const MatmulSpec &spec, const Choice &choice,
                          const TargetInfo &target, mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_KERNELS_MATMUL_H
