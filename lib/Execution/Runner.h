//===- Runner.h - A model with its sequences ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_RUNNER_H
#define RLX_LIB_EXECUTION_RUNNER_H

#include "Array.h"
#include "Execution/Checkpoint/Safetensors.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

/// One token of one step.
struct Row {
  int32_t token;
  int32_t sequence;
  bool wantsLogits;
};

/// Runs a function as the importer makes it: `(tokens, batch, state...) ->
/// (logits, ...)`.
class Runner {
public:
  virtual ~Runner() = default;

  /// Starts this many empty sequences, each with room for `capacity` tokens. No
  /// step will have more than `mostRows`.
  virtual Error reset(int64_t sequences, int64_t capacity,
                      int64_t mostRows) = 0;
  /// Appends each row to its sequence. Returns the wanted rows' logits, in f32.
  virtual Expected<Array> step(ArrayRef<Row> rows) = 0;

protected:
  explicit Runner(mlir::func::FuncOp function) : function(function) {}

  using Weights = llvm::DenseMap<mlir::Value, Arrays>;
  /// Checks the function, and changes its params to the types that they are
  /// stored in.
  static Expected<Weights> loadWeights(mlir::func::FuncOp function,
                                       const Safetensors &files);

  void start(int64_t sequences, int64_t tokens) {
    lengths.assign(sequences, 0);
    capacity = tokens;
  }
  /// Checks the rows, counts them in, and gives their positions.
  Expected<std::vector<int32_t>> append(ArrayRef<Row> rows);
  static int64_t countWanted(ArrayRef<Row> rows) {
    return llvm::count_if(rows, [](Row row) { return row.wantsLogits; });
  }
  /// Fails if the function gives another number of rows of logits.
  Error checkLogitRows(int64_t given, int64_t wanted);

  mlir::func::FuncOp function;
  std::vector<int32_t> lengths;
  int64_t capacity = 0;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_RUNNER_H
