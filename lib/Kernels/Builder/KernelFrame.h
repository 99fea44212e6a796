//===- KernelFrame.h - A kernel while it is written -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_KERNELFRAME_H
#define RLX_LIB_KERNELS_BUILDER_KERNELFRAME_H

#include "Rlx/Kernels/Matrix.h"
#include "Rlx/Kernels/Region.h"

namespace rlx {

using Ops = ArrayRef<mlir::Operation *>;

/// The rows that each token has of a value: one, or one for each chosen expert.
int64_t countChoices(mlir::Value value);

/// The entries of the buffer `counts`, in a ragged batch.
enum class RowCount : uint8_t { Tokens, Wanted };

/// Adds an argument to the function whenever its code needs another matrix.
class KernelFrame {
public:
  /// `ops` are those of this launch.
  KernelFrame(const KernelSetting &setting, SmallVector<mlir::Operation *> ops);

  Matrix get(const Operand &operand);
  Matrix get(mlir::Value value) { return get({value, "", getLayout(value)}); }
  /// The one matrix of a latent cache or a state.
  Matrix getPool(mlir::Value value) {
    return get(getOperands(value, setting)[0]);
  }
  /// A tensor map of the matrix's values, with boxes of so many rows and bytes.
  mlir::Value getTensorMap(mlir::Value value, int64_t boxRows,
                           int64_t boxBytes);
  MatrixLayout getLayout(mlir::Value value) const {
    return rlx::getLayout(value, extents);
  }
  /// Which share of the vocabulary or of the experts this rank has.
  Scalar getRank(StringRef kind);
  Scalar getCount(RowCount which);
  /// The rows of the value's matrix that this step uses; unset if it uses all.
  std::optional<Scalar> countRows(mlir::Value value);
  /// Runs `body`, unless the step does not use that row of the matrix.
  void ifUsed(mlir::Value value, Scalar row, llvm::function_ref<void()> body);

  /// Whether a result is needed after this launch.
  bool leaves(mlir::Value value) const;

  /// The name is made of `family`, `detail` and the names of the other ops.
  Kernel finish(StringRef family, const Twine &detail,
                std::array<int64_t, 3> grid, int64_t threads);

  KernelBuilder b;
  const KernelSetting &setting;
  const Extents &extents;
  /// Results that another launch of the same ops stores.
  SmallVector<mlir::Value> skipped;

private:
  void addDependentLaunch();

  Kernel kernel;
  mlir::Block *body;
  std::vector<Matrix> matrices;
  SmallVector<mlir::Attribute> tensorMaps;
};

/// Replaces the math ops that some GPU lacks.
void expandMath(mlir::ModuleOp module);

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_KERNELFRAME_H
