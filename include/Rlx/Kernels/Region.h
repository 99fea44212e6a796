//===- Region.h - The kernels of ops that are fused -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_KERNELS_REGION_H
#define RLX_KERNELS_REGION_H

#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dispatch/Choice.h"
#include "Rlx/Kernels/MatrixLayout.h"
#include "Rlx/Runtime/Bundle.h"
#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// A matrix that a kernel takes, as all of its parts.
struct Operand {
  /// Null for a constant, and for an input that the function does not have.
  mlir::Value value;
  /// Empty for the value itself; else such as `.keys` or `.partials`.
  StringRef role;
  MatrixLayout layout;
  std::vector<float> constants;
  /// Whether the kernel takes only a tensor map of its values.
  bool isMapped = false;

  size_t countArguments() const {
    return isMapped ? 1 : layout.getParts().size();
  }
};

/// A module with one function, `@kernel`, and how to launch it.
struct Kernel {
  std::string name;
  std::string family;
  std::string variant;
  /// Null for a call of a library.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Those that it runs, or has a share in.
  SmallVector<mlir::Operation *> ops;
  std::vector<Operand> operands;
  std::array<int64_t, 3> grid{1, 1, 1};
  int64_t threads = 0;
  int64_t sharedBytes = 0;
  /// Whether it does the arithmetic of an anchor.
  bool isAnchor = false;
  std::optional<Bundle::LibraryCall> call;
  std::optional<int64_t> ranks;
};

/// What kernels are made for.
struct KernelSetting {
  const TargetInfo &target;
  const Extents &extents;
  /// The context in which kernels are built, which need not be that of the ops.
  mlir::MLIRContext *context;
  BatchForm batch{};
  /// For a ragged batch, the extents of one prompt of `probeRows` tokens. They
  /// tell the rows of tokens from those that are wanted.
  const Extents *probe = nullptr;
  static constexpr int64_t probeRows = 1009;
};

/// How kernels hold a value of a tensor, weight or quantized type.
MatrixLayout getLayout(mlir::Value value, const Extents &extents);
/// The matrices of any value: two of a cache or a batch, and else one.
SmallVector<Operand, 2> getOperands(mlir::Value value, const Extents &extents);
SmallVector<Operand, 2> getOperands(mlir::Value value,
                                    const KernelSetting &setting);
/// The one number that a value holds everywhere, if it is known to.
std::optional<double> findUniformValue(mlir::Value value);

/// The names of the ops that have kernels.
std::vector<StringRef> getOpsWithKernels();
/// Why no kernel reads or writes this format; empty if they do.
std::string findWeightObstacle(const NumberFormat &format);
std::string findQuantizerObstacle(const NumberFormat &format);
std::string findCacheObstacle(const NumberFormat &format);
std::string findObstacle(mlir::Value value, const Extents &extents);
/// Why the op has no kernel in this run; empty if it has one.
std::string findObstacle(mlir::Operation *op, const Extents &extents);

/// That of one expert of an `rlx.expert_linear`, with its share of the rows.
Workload getExpertWorkload(mlir::Operation *op, const Extents &extents);

/// The launches of one op, or of the ops of a fused region, none of which has
/// an obstacle. `choice` is a legal variant of the anchors, if there are any.
/// Gives nothing if the ops cannot share a kernel after all.
std::vector<Kernel> buildKernels(ArrayRef<mlir::Operation *> ops,
                                 const std::optional<Choice> &choice,
                                 const KernelSetting &setting);

} // namespace rlx

#endif // RLX_KERNELS_REGION_H
