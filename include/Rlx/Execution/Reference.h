//===- Reference.h - Running a model on the CPU ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_EXECUTION_REFERENCE_H
#define RLX_EXECUTION_REFERENCE_H

#include "Rlx/Execution/Array.h"
#include "Rlx/Execution/Safetensors.h"
#include "Rlx/Import/ModelInput.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

class Jit;

/// Loads `input` with every dialect and pass that running it needs.
Expected<StandaloneModel> loadForExecution(const ModelInput &input);

/// Makes every 16-bit activation, cache and state an f32.
void widenActivations(mlir::func::FuncOp function);

/// One token of one step.
struct Row {
  int32_t token;
  int32_t sequence;
  bool wantsLogits;
};

/// A model with its weights and its sequences' caches, lowered by
/// `convertToLinalg` and run op by op.
class Reference {
public:
  /// `function` is as the importer makes it: `(tokens, batch, state...) ->
  /// (logits, ...)`. Its params are changed to the types that they are stored
  /// in.
  static Expected<std::unique_ptr<Reference>>
  create(mlir::func::FuncOp function, const Safetensors &files);
  ~Reference();

  /// Starts this many empty sequences, each with room for `capacity` tokens.
  Error reset(int64_t sequences, int64_t capacity);
  /// Appends each row to its sequence. Returns the wanted rows' logits, in f32.
  Expected<Array> step(ArrayRef<Row> rows);

private:
  explicit Reference(mlir::func::FuncOp function);
  Error bindInputs(ArrayRef<Row> rows);
  Error checkIds(mlir::Operation *op);
  Error run(mlir::Operation *op, StringRef name);

  mlir::func::FuncOp function;
  std::unique_ptr<Jit> jit;
  /// The ops to run, and their functions.
  std::vector<std::pair<mlir::Operation *, std::string>> program;
  llvm::DenseMap<mlir::Value, Arrays> values;
  std::vector<int32_t> lengths;
  int64_t capacity = 0;
};

} // namespace rlx

#endif // RLX_EXECUTION_REFERENCE_H
