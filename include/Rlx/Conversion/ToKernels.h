//===- ToKernels.h - From a function to launches --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CONVERSION_TOKERNELS_H
#define RLX_CONVERSION_TOKERNELS_H

#include "Rlx/Dispatch/Table.h"
#include "Rlx/Kernels/MatrixLayout.h"
#include "Rlx/Runtime/Bundle.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rlx {

/// One run of a function, as kernels that are not yet compiled.
struct Program {
  /// That of the kernels, unless they were built in a given one. A running pass
  /// may load no dialects.
  std::unique_ptr<mlir::MLIRContext> context;
  TargetInfo target;
  Bundle bundle;
  /// For each kernel of the bundle; null for a library call.
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;

  /// A matrix, and the first of its buffers.
  struct Placement {
    MatrixLayout layout;
    size_t buffer;
  };
  /// By the function's argument, param or result, and the role of the matrix.
  llvm::DenseMap<std::pair<mlir::Value, StringRef>, Placement> placements{};
  /// For each launch, its anchor, or else its first op.
  std::vector<mlir::Operation *> origins{};

  /// Null if no kernel takes it.
  const Placement *find(mlir::Value value, StringRef role = "") const {
    auto found = placements.find({value, role});
    return found == placements.end() ? nullptr : &found->second;
  }
};

/// Fails, naming the site, for an op that has no kernel. An op keeps the
/// variant that `rlx-dispatch` gave it for this arch and bucket, unless one is
/// pinned.
Expected<Program> convertToKernels(mlir::FunctionOpInterface function,
                                   Step step, const DispatchTable &table);

/// The same for another form of batch. With a `context`, which must have loaded
/// the dialects of `insertKernelDialects`, the kernels are built there.
Expected<Program> convertToKernels(mlir::FunctionOpInterface function,
                                   Step step, const DispatchTable &table,
                                   BatchForm batch,
                                   mlir::MLIRContext *context = nullptr);

/// Those that kernels are written in.
void insertKernelDialects(mlir::DialectRegistry &registry);

} // namespace rlx

#endif // RLX_CONVERSION_TOKERNELS_H
