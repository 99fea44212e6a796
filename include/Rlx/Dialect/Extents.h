//===- Extents.h - The size of each value in one step ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_EXTENTS_H
#define RLX_DIALECT_EXTENTS_H

#include "Rlx/Support/Step.h"
#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/DenseMap.h"

namespace rlx {

/// Binds dynamic rows to numbers. `analyzeExtents` fills it; ops read it.
class Extents {
public:
  explicit Extents(Step step) : step(step), allRows(step.rows) {}
  /// For a rank of the busiest of so many groups of data-parallel attention.
  Extents(Step step, int64_t groups)
      : step(step.getShare(groups)), allRows(step.rows) {}

  const Step &getStep() const { return step; }
  /// The rows of the step in all groups together.
  int64_t getRowsOfAllGroups() const { return allRows; }

  /// The extents of a launch that handles one row alone, static rows included.
  Extents getSingleRow() const;

  /// Dynamic rows that are never bound are the step's.
  void bindRows(mlir::Value value, int64_t rows);

  /// For an integer that is computed from dimensions.
  void bindSize(mlir::Value value, int64_t size) { boundSizes[value] = size; }
  std::optional<int64_t> findSize(mlir::OpFoldResult size) const;

  /// The leading dimension of a value that has a shape.
  int64_t getRows(mlir::Value value) const;
  /// The rows of the op's first activation, a dynamic one if it has any, or
  /// else the step's.
  int64_t getInputRows(mlir::Operation *op) const;
  /// The rows that the op writes, or else those that it reads.
  int64_t getOutputRows(mlir::Operation *op) const;
  /// The rows with which `result` holds the elements of `source`.
  int64_t getReshapedRows(mlir::Value source, mlir::Value result) const;
  /// How much is handled of an inner dimension that holds `rows` rows.
  double getShareOf(int64_t rows) const {
    return isSingleRow ? 1 / static_cast<double>(rows) : 1;
  }
  double countElements(mlir::Value value) const;
  /// The whole value; of a cache, all that the step's sequences hold.
  double getBytes(mlir::Value value) const;

private:
  Step step;
  int64_t allRows;
  bool isSingleRow = false;
  llvm::DenseMap<mlir::Value, int64_t> boundRows, boundSizes;
};

} // namespace rlx

#endif // RLX_DIALECT_EXTENTS_H
