//===- Reference.h - Running a model on the CPU ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_REFERENCE_REFERENCE_H
#define RLX_LIB_EXECUTION_REFERENCE_REFERENCE_H

#include "Execution/Runner.h"

namespace rlx {

class Jit;

/// A model with its weights and its sequences' caches, lowered by
/// `convertToLinalg` and run op by op.
class Reference : public Runner {
public:
  static Expected<std::unique_ptr<Reference>>
  create(mlir::func::FuncOp function, const Safetensors &files);
  ~Reference() override;

  Error reset(int64_t sequences, int64_t capacity, int64_t) override;
  Expected<Array> step(ArrayRef<Row> rows) override;

  /// If set, it is shown each result that is a tensor.
  std::function<void(mlir::OpResult, const Array &)> observe;

private:
  explicit Reference(mlir::func::FuncOp function);
  Error bindInputs(ArrayRef<Row> rows);
  Error run(mlir::Operation *op, StringRef name);

  std::unique_ptr<Jit> jit;
  /// The ops to run, and their functions.
  std::vector<std::pair<mlir::Operation *, std::string>> program;
  llvm::DenseMap<mlir::Value, Arrays> values;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_REFERENCE_REFERENCE_H
